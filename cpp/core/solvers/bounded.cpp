#include "core/solvers/bounded.hpp"

#include <algorithm>
#include <cmath>

namespace mlpselect {
namespace {

template <class Weights>
auto input_weights(const Network& network, Weights& theta, Index unit) {
  return theta.segment(unit * (network.inputs() + 1), network.inputs());
}

// v' A v, from A's lower triangle.
double lower_quadratic_form(const Matrix& lower, const Vector& v) {
  double sum = 0;
  for (Index j = 0; j < v.size(); ++j) {
    const Index below = v.size() - j - 1;
    sum += v[j] * (lower(j, j) * v[j] + 2 * lower.col(j).segment(j + 1, below).dot(v.tail(below)));
  }
  return sum;
}

}  // namespace

void WeightSet::project(const Network& network, Vector& theta) const {
  theta = theta.cwiseMax(-bound).cwiseMin(bound);
  for (Index unit = 0; unit < network.layers().front().units; ++unit) {
    auto weights = input_weights(network, theta, unit);
    if (weights.norm() == 0) weights[0] = eta;
    // A hair too far, so that rounding cannot leave the norm below eta.
    if (weights.norm() < eta) weights *= eta / weights.norm() * (1 + 1e-14);
  }
}

BoundedMinimiser::BoundedMinimiser(const Problem& problem, WeightSet set)
    : objective_(problem),
      point_(problem),
      set_(set),
      normal_matrix_(problem),
      system_(problem.network.weight_count()),
      trial_(problem) {}

void BoundedMinimiser::start_at(const Vector& theta) {
  point_.theta = theta;
  set_.project(objective_.network(), point_.theta);
  objective_.evaluate(point_);
  damping_ = 0;
}

void BoundedMinimiser::start_after_steps_under(const Matrix& covariance, const Vector& theta,
                                               Index steps) {
  objective_.noise = {covariance};
  start_at(theta);
  minimise(1, steps);
  objective_.noise = objective_.problem().noise;
  start_at(point_.theta);
}

bool BoundedMinimiser::minimise(double tolerance, Index max_steps) {
  if (!std::isfinite(point_.value)) return false;
  for (Index steps = 0; steps < max_steps; ++steps) {
    const Matrix& normal = normal_matrix_.build(objective_, point_);
    objective_.gradient(point_, gradient_);
    const double scale = normal.diagonal().maxCoeff();
    damping_ = damping_ > 0 ? std::max(damping_, 1e-14 * scale) : 1e-3 * scale;

    double gain = 0;
    for (double growth = 2;; damping_ *= growth, growth *= 2) {
      if (!(damping_ > 0 && damping_ < 1e16 * scale)) {
        // Not even the shortest step lowers F: this is a minimum, to rounding.
        damping_ = 0;
        return true;
      }
      if (system_.factorise(normal, objective_.decay, damping_) && (gain = try_step(normal)) > 0) {
        break;
      }
    }
    // A short step that the model foresaw well may be short only because of the damping.
    const bool held_back = gain > 0.9 &&
                           damping_ * step_.squaredNorm() > -step_.dot(gradient_) / 2 &&
                           damping_ > 1e-9 * scale;
    const bool converged = point_.value - trial_.value < tolerance && !held_back;
    damping_ *= std::max(1. / 3, 1 - std::pow(2 * gain - 1, 3));
    std::swap(point_, trial_);
    if (converged) return true;
  }
  return false;
}

double BoundedMinimiser::try_step(const Matrix& normal) {
  step_ = -gradient_;
  system_.solve(step_);
  confine(step_);
  const double predicted_fall = -step_.dot(gradient_) - lower_quadratic_form(normal, step_) / 2;
  if (!(predicted_fall > 0)) return 0;
  const auto gain_of = [&](const Vector& step) {
    trial_.theta = point_.theta + step;
    set_.project(objective_.network(), trial_.theta);
    return (point_.value - objective_.evaluate(trial_)) / predicted_fall;
  };
  const double gain = gain_of(step_);
  if (gain > 0.75) return gain;

  // Bends the step along a curved valley, as LevenbergMarquardt::try_step does.
  objective_.pull_back(point_, trial_.noise.weighted_residuals(), point_.noise.precision(),
                       bent_step_);
  bent_step_ += damping_ * step_;
  system_.solve(bent_step_);
  bent_step_ = step_ - bent_step_;
  confine(bent_step_);
  if (!((bent_step_ - step_).squaredNorm() < step_.squaredNorm() / 4)) return gain;
  const double bent_gain = gain_of(bent_step_);
  if (bent_gain > gain) return bent_gain;
  return gain > 0 ? gain_of(step_) : gain;
}

// An active-set method. Should it stop early, the projection still keeps the step in the set.
void BoundedMinimiser::confine(Vector& step) {
  active_.clear();
  const Vector free_step = step;
  for (Index round = 0; round < 2 * step.size() && add_most_violated(step); ++round) {
    if (!solve_on_active(free_step, step)) return;
  }
}

bool BoundedMinimiser::add_most_violated(const Vector& step) {
  const Network& network = objective_.network();
  const Vector end = point_.theta + step;
  Index weight = 0, short_unit = -1;
  double most = end.cwiseAbs().maxCoeff(&weight) - set_.bound;
  for (Index unit = 0; unit < network.layers().front().units; ++unit) {
    const auto now = input_weights(network, point_.theta, unit);
    const double crossed = set_.eta - now.dot(input_weights(network, end, unit)) / now.norm();
    if (crossed > most) most = crossed, short_unit = unit;
  }
  if (!(most > 1e-8 * set_.eta)) return false;

  Constraint constraint{Vector::Zero(step.size()), short_unit < 0 ? -set_.bound : set_.eta, {}};
  if (short_unit < 0) {
    constraint.normal[weight] = end[weight] > 0 ? -1 : 1;
  } else {
    input_weights(network, constraint.normal, short_unit) =
        input_weights(network, point_.theta, short_unit).normalized();
  }
  constraint.least -= constraint.normal.dot(point_.theta);
  constraint.response = constraint.normal;
  system_.solve(constraint.response);
  active_.push_back(std::move(constraint));
  return true;
}

// step = free_step + sum(multiplier_i response_i), which meets each active constraint exactly.
// One whose Lagrange multiplier is negative is not binding, and is let go.
bool BoundedMinimiser::solve_on_active(const Vector& free_step, Vector& step) {
  while (!active_.empty()) {
    const Index count = static_cast<Index>(active_.size());
    Matrix coupling = padded_square(count);
    Vector multipliers(count);
    for (Index i = 0; i < count; ++i) {
      multipliers[i] = active_[i].least - active_[i].normal.dot(free_step);
      for (Index j = 0; j <= i; ++j) coupling(i, j) = active_[i].normal.dot(active_[j].response);
    }
    Cholesky factor(count);
    if (!factor.factorise(coupling, Vector::Zero(count))) return false;
    factor.solve(multipliers);
    Index weakest = 0;
    if (multipliers.minCoeff(&weakest) < 0) {
      active_.erase(active_.begin() + weakest);
      continue;
    }
    step = free_step;
    for (Index i = 0; i < count; ++i) step += multipliers[i] * active_[i].response;
    return true;
  }
  return false;
}

}  // namespace mlpselect
