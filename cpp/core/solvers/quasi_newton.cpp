#include "core/solvers/quasi_newton.hpp"

#include <algorithm>
#include <cmath>

namespace mlpselect {

QuasiNewton::QuasiNewton(Objective& objective)
    : objective_(objective), output_solver_(objective), trial_(objective.problem()) {}

Progress QuasiNewton::minimise(Point& point, InverseHessian& inverse, double tolerance,
                               Index max_steps) {
  Progress progress;
  objective_.gradient(point, gradient_);
  inverse.apply(gradient_, newton_);
  while (progress.steps < max_steps) {
    const double slope = -gradient_.dot(newton_);
    if (!(slope <= 0)) break;
    // Where F is convex, a step cannot lower it by more than its slope.
    progress.converged = -slope < tolerance;
    if (progress.converged || !search_line(point, slope)) break;
    ++progress.steps;
    step_ = trial_.theta - point.theta;
    std::swap(point, trial_);
    if (progress.steps == max_steps) break;

    gradient_change_ = -gradient_;
    newton_change_ = -newton_;
    objective_.gradient(point, gradient_);
    inverse.apply(gradient_, newton_);
    gradient_change_ += gradient_;
    newton_change_ += newton_;
    learn_from_step(inverse);
  }
  return progress;
}

// The BFGS update, with s the step, y the gradient's change and M y = newton_change_.
// Along a direction that curves downwards it would spoil M, and a larger M serves better.
void QuasiNewton::learn_from_step(InverseHessian& inverse) {
  const double curvature = step_.dot(gradient_change_);
  if (curvature > 0) {
    const double stretch = (1 + gradient_change_.dot(newton_change_) / curvature) / 2;
    partner_ = (stretch * step_ - newton_change_) / curvature;
  } else {
    partner_ = step_ * (0.5 / std::abs(step_.dot(gradient_change_ - gradient_)));
  }
  inverse.add_pair(step_, partner_);
  newton_ += partner_.dot(gradient_) * step_ + step_.dot(gradient_) * partner_;
}

// Armijo's rule, backtracking to the minimum of a parabola.
bool QuasiNewton::search_line(const Point& point, double slope) {
  double length = std::min(1.0, kLongestStep / newton_.norm());
  for (int attempt = 0; attempt < 8; ++attempt) {
    trial_.theta = point.theta - length * newton_;
    double change = objective_.evaluate(trial_, &point) - point.value;
    const double predicted = slope * length * (1 - length / 2);
    if (!objective_.network().is_linear() && std::abs(change / predicted - 1) > kStraight) {
      change = output_solver_.improve(trial_, point) - point.value;
    }
    if (change < 1e-4 * length * slope) return true;
    const double shrink = -slope * length / (2 * (change - slope * length));
    length *= shrink > 0.1 ? std::min(shrink, 0.5) : 0.1;
  }
  return false;
}

}  // namespace mlpselect
