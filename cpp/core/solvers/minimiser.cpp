#include "core/solvers/minimiser.hpp"

#include <algorithm>
#include <cmath>

namespace mlpselect {
namespace {

// Damped steps hand over once they lower F by less than this.
constexpr double kHandOver = 0.5;
// How many quasi-Newton steps count as one damped step.
constexpr Index kCheapSteps = 5;
constexpr double kRoughTolerance = 1;  // for steps that only choose where to start

// The linear model converges in a few steps to any tolerance, so it is solved to rounding.
double tolerance_of(const Problem& problem) {
  return problem.network.is_linear() ? std::min(problem.tolerance, 1e-12) : problem.tolerance;
}

}  // namespace

Minimiser::Minimiser(const Problem& problem, const WeightSet* set)
    : set_(set),
      objective_(problem),
      point_(problem),
      curvature_(problem),
      inverse_(problem.network.weight_count()),
      output_solver_(objective_),
      levenberg_marquardt_(objective_, curvature_, set),
      quasi_newton_(objective_) {}

void Minimiser::start_at(const Vector& theta, double damping) {
  point_.theta = theta;
  if (set_) set_->project(objective_.network(), point_.theta);
  objective_.evaluate(point_);
  levenberg_marquardt_.restart(damping);
  curvature_.allow_rounding(true);
}

void Minimiser::start_after_steps_under(const Matrix& covariance, const Vector& theta,
                                        Index steps) {
  objective_.noise = {covariance};
  start_at(theta);
  levenberg_marquardt_.minimise(point_, kRoughTolerance, steps);
  objective_.noise = objective_.problem().noise;
  start_at(point_.theta);
}

Progress Minimiser::minimise(Index max_steps, double tolerance) {
  tolerance = std::max(tolerance, tolerance_of(objective_.problem()));
  if (set_) return levenberg_marquardt_.minimise(point_, tolerance, max_steps);
  Progress total;
  while (total.steps < max_steps && !total.converged && std::isfinite(point_.value)) {
    const double before = point_.value;
    const Progress damped = levenberg_marquardt_.minimise(point_, std::max(tolerance, kHandOver),
                                                          max_steps - total.steps);
    total.steps += damped.steps;
    if (damped.at_rounding) return {total.steps, true};
    if (!damped.converged && total.steps >= max_steps) break;
    inverse_.start_from(curvature_);
    const Progress finish = quasi_newton_.minimise(point_, inverse_, tolerance);
    total.steps += finish.steps / kCheapSteps;
    total.converged = finish.converged || before - point_.value < tolerance;
  }
  return total;
}

Progress Minimiser::minimise_after(NewtonStep& newton, double tolerance) {
  tolerance = std::max(tolerance, tolerance_of(objective_.problem()));
  take_as_much_as_helps(newton);
  const Progress first = quasi_newton_.minimise(point_, newton.inverse_hessian(), tolerance);
  levenberg_marquardt_.restart(kWarmDamping);
  curvature_.allow_rounding(true);
  const Progress rest = first.converged ? Progress{0, true} : minimise(kMaxSteps, tolerance);
  return {1 + first.steps + rest.steps, rest.converged};
}

void Minimiser::take_as_much_as_helps(const NewtonStep& newton) {
  const Point& origin = newton.origin();
  double length = std::min(1.0, QuasiNewton::kLongestStep / newton.step().norm());
  for (int attempt = 0; attempt < 3; ++attempt, length /= 3) {
    point_.theta = origin.theta + length * newton.step();
    double fall = newton.value_before() - objective_.evaluate(point_, &origin);
    if (std::abs(fall / (newton.fall() * length * (2 - length)) - 1) > QuasiNewton::kStraight) {
      fall = newton.value_before() - output_solver_.improve(point_, origin);
    }
    if (fall > -1e-3) return;
  }
  start_at(origin.theta);
}

}  // namespace mlpselect
