#include "core/lanes/minimiser.hpp"

#include <algorithm>

namespace mlpselect::lanes {
namespace {

constexpr float kFirstDamping = 1e-3f;  // of the largest diagonal entry
constexpr float kLeastDamping = 1e-6f;  // so that the matrix is definite without any decay
// Steps have no line search. Instead a radius bounds them, which follows the last one's luck.
constexpr float kAfterFailure = 0.35f, kAfterSuccess = 2.5f, kLongestStep = 2;
constexpr float kNoBound = 1e3f;  // for the damped step, whose damping is its bound
constexpr float kStiffening = 4;  // of the damping, after that step has failed
constexpr float kArmijo = 1e-4f;
// In a cycle. With 8 the folds of real tables score worse, and with 20 no better.
constexpr Index kSteps = 12;

}  // namespace

Minimiser::Minimiser(const Network& network, Index most_rows)
    : weights_(network.weight_count()),
      outputs_(network.outputs()),
      size_(whole_chains(weights_)),
      objective_(network, most_rows),
      factor_(weights_),
      theta_(size_, 0),
      pairs_(2 * kSteps * size_, 0),
      inverse_curvatures_(kSteps, 0),
      shares_(kSteps, 0) {
  gradient_ = trial_ = trial_gradient_ = direction_ = theta_;
}

void Minimiser::start(int lane, const Problem& problem, const Vector& theta, const Matrix& leaning,
                      double damping) {
  objective_.load(lane, problem, leaning);
  for (Index w = 0; w < size_; ++w) theta_[w][lane] = w < weights_ ? theta[w] : 0;
  damping_[lane] = damping;
}

void Minimiser::find_direction(Index known) {
  const Index size = size_;
  Real* const direction = direction_.data();
  std::copy_n(gradient_.data(), size, direction);
  for (Index k = known - 1; k >= 0; --k) {
    const Real share = shares_[k] = inverse_curvatures_[k] * dot(step(k), direction, size);
    const Real* along = change(k);
    for (Index w = 0; w < size; ++w) take(direction[w], share, along[w]);
  }
  factor_.solve(direction);
  for (Index k = 0; k < known; ++k) {
    const Real share = shares_[k] - inverse_curvatures_[k] * dot(change(k), direction, size);
    const Real* along = step(k);
    for (Index w = 0; w < size; ++w) add(direction[w], share, along[w]);
  }
}

Minimiser::Cycle Minimiser::cycle() {
  const Index size = size_;
  Real *const theta = theta_.data(), *const gradient = gradient_.data(),
              *const trial = trial_.data(), *const trial_gradient = trial_gradient_.data(),
              *const direction = direction_.data();
  const Real before = value_ = objective_.evaluate(theta, gradient);
  covariance_ = objective_.covariance();
  objective_.normal_matrix(theta, factor_);
  Real largest = 0, radius = kNoBound, promised = 0;
  for (Index w = 0; w < weights_; ++w) largest = max(largest, factor_(w, w));
  damping_ = max(choose(damping_ > 0, damping_, kFirstDamping * largest), kLeastDamping);
  factor_.factorise(damping_ + objective_.decay());

  for (Index k = 0; k < kSteps; ++k) {
    find_direction(k);
    const Real square = dot(direction, direction, size), norm = sqrt(square + 1e-30f);
    const Real length = min(1, radius / norm), slope = dot(direction, gradient, size);
    for (Index w = 0; w < size; ++w) trial[w] = theta[w] - length * direction[w];
    const Real value = objective_.evaluate(trial, trial_gradient), fall = value_ - value;
    const Mask is_better = fall > max(kArmijo * length * slope, 0);
    if (k == 0) {  // Nielsen's rule
      promised = 0.5f * (slope + damping_ * square);
      const Real gain = 2 * fall / promised - 1;
      damping_ = damping_ * choose(is_better, max(1 - gain * gain * gain, 0.15f), kStiffening);
      radius = 0;
    }
    const Real taken = length * norm;
    radius = min(choose(is_better, max(radius, kAfterSuccess * taken), kAfterFailure * taken),
                 kLongestStep);

    // A step that fails still shows the curvature along it.
    Real *const own_step = step(k), *const own_change = change(k);
    for (Index w = 0; w < size; ++w) {
      own_step[w] = trial[w] - theta[w], own_change[w] = trial_gradient[w] - gradient[w];
      theta[w] = choose(is_better, trial[w], theta[w]);
      gradient[w] = choose(is_better, trial_gradient[w], gradient[w]);
    }
    const Real curvature = dot(own_step, own_change, size);
    inverse_curvatures_[k] = choose(curvature > 1e-20f, 1 / curvature, 0);
    value_ = choose(is_better, value, value_);
    for (std::size_t e = 0; e < covariance_.size(); ++e)
      covariance_[e] = choose(is_better, objective_.covariance()[e], covariance_[e]);
  }
  return {value_, before - value_, promised};
}

Mode Minimiser::mode(int lane) const {
  Mode mode{Vector(weights_), value_[lane], Matrix(outputs_, outputs_)};
  for (Index w = 0; w < weights_; ++w) mode.theta[w] = theta_[w][lane];
  for (Index e = 0; e < outputs_ * outputs_; ++e) mode.covariance(e) = covariance_[e][lane];
  return mode;
}

}  // namespace mlpselect::lanes
