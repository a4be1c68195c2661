#include "core/solvers/levenberg_marquardt.hpp"

#include <algorithm>
#include <cmath>

namespace mlpselect {
namespace {

constexpr double kFirstDamping = 1e-5;   // of the normal matrix's largest entry
constexpr double kMostShrinking = 0.15;  // of the damping, in one step
constexpr int kMostBends = 3;
constexpr double kGoodGain = 0.75;     // a step this good needs no bending
constexpr double kLongestBend = 0.25;  // squared, as a share of the step

}  // namespace

LevenbergMarquardt::LevenbergMarquardt(Objective& objective, Curvature& curvature,
                                       const WeightSet* set)
    : objective_(objective), curvature_(curvature), set_(set), trial_(objective.problem()) {}

Progress LevenbergMarquardt::minimise(Point& point, double tolerance, Index max_steps) {
  Progress progress;
  if (!std::isfinite(point.value)) return progress;
  while (progress.steps < max_steps && !progress.converged) {
    objective_.gradient(point, gradient_);
    const double scale = curvature_.build(objective_, point) + objective_.problem().decay;
    damping_ = damping_ > 0 ? std::max(damping_, 1e-16 * scale) : kFirstDamping * scale;
    ++progress.steps;

    // Nielsen's rule: raise the damping ever faster until a step succeeds, then set it by the gain.
    for (double growth = 2;; damping_ *= growth, growth *= 2) {
      if (!(damping_ > 0 && damping_ < 1e16 * scale)) {
        damping_ = 0;
        return {progress.steps, true, true};
      }
      if (!curvature_.factorise(objective_.decay, damping_)) continue;
      const double gain = try_step(point);
      if (gain > 0) {
        damping_ *= std::max(kMostShrinking, 1 - std::pow(2 * gain - 1, 3));
        break;
      }
    }
    progress.converged = point.value - trial_.value < tolerance;
    std::swap(point, trial_);
  }
  return progress;
}

double LevenbergMarquardt::try_step(const Point& point) {
  const Network& network = objective_.network();
  step_ = -gradient_;
  curvature_.solve(step_);
  const double work = set_ ? set_->confine(network, point.theta, curvature_, step_) : 0;
  const double predicted_fall = (damping_ * step_.squaredNorm() - step_.dot(gradient_) - work) / 2;
  if (!(predicted_fall > 0)) return 0;
  const auto gain = [&] {
    trial_.theta = point.theta + step_;
    if (set_) set_->project(network, trial_.theta);
    return (point.value - objective_.evaluate(trial_, &point)) / predicted_fall;
  };

  // A network's valleys are narrow and curved, so a straight step climbs the wall. Pulling the
  // residuals at its end back through the same Jacobian and factor bends it along the valley, at
  // a fraction of a new step's cost.
  double ratio = gain();
  const double length = step_.squaredNorm();
  for (int bend = 0; bend < kMostBends && ratio < kGoodGain; ++bend) {
    objective_.pull_back(point, trial_.noise.weighted_residuals(), point.noise.precision(),
                         correction_);
    correction_ += objective_.decay.cwiseProduct(trial_.theta) + damping_ * step_;
    curvature_.solve(correction_);
    if (set_) {
      Vector bent = step_ - correction_;
      set_->confine(network, point.theta, curvature_, bent);
      correction_ = step_ - bent;
    }
    if (!(correction_.squaredNorm() < kLongestBend * length)) break;
    step_ -= correction_;
    const double bent_ratio = gain();
    if (!(bent_ratio > ratio)) {
      step_ += correction_;
      return ratio > 0 ? gain() : ratio;
    }
    ratio = bent_ratio;
  }
  return ratio;
}

}  // namespace mlpselect
