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
    : objective(problem),
      point(problem),
      set_(set),
      normal_matrix_(problem),
      system_(problem.network.weights()),
      trial_(problem) {}

void BoundedMinimiser::start_at(const Vector& theta) {
  point.theta = theta;
  set_.project(objective.network(), point.theta);
  objective.evaluate(point);
  damping_ = 0;
}

bool BoundedMinimiser::minimise(double tolerance, Index max_steps) {
  if (!std::isfinite(point.value)) return false;
  for (Index steps = 0; steps < max_steps; ++steps) {
    const Matrix& normal = normal_matrix_.build(objective, point);
    objective.gradient(point, gradient_);
    const double scale = normal.diagonal().maxCoeff();
    damping_ = damping_ > 0 ? std::max(damping_, 1e-14 * scale) : 1e-3 * scale;

    double gain = 0;
    for (double growth = 2;; damping_ *= growth, growth *= 2) {
      if (!(damping_ > 0 && damping_ < 1e16 * scale)) {
        // Not even the shortest step lowers F: this is a minimum, to rounding.
        damping_ = 0;
        return true;
      }
      if (system_.factorise(normal, objective.decay, damping_) && (gain = try_step(normal)) > 0) {
        break;
      }
    }
    // A short step that the model foresaw well may be short only because of the damping.
    const bool held_back = gain > 0.9 &&
                           damping_ * step_.squaredNorm() > -step_.dot(gradient_) / 2 &&
                           damping_ > 1e-9 * scale;
    const bool converged = point.value - trial_.value < tolerance && !held_back;
    damping_ *= std::max(1. / 3, 1 - std::pow(2 * gain - 1, 3));
    std::swap(point, trial_);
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
    trial_.theta = point.theta + step;
    set_.project(objective.network(), trial_.theta);
    return (point.value - objective.evaluate(trial_)) / predicted_fall;
  };
  const double gain = gain_of(step_);
  if (gain > 0.75) return gain;

  // Bends the step along a curved valley, as LevenbergMarquardt::try_step does.
  objective.pull_back(point, trial_.noise.weighted_residuals(), point.noise.precision(),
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
  walls_.clear();
  const Vector free_step = step;
  for (Index round = 0; round < 2 * step.size() && add_most_crossed_wall(step); ++round) {
    if (!lean_on_walls(free_step, step)) return;
  }
}

bool BoundedMinimiser::add_most_crossed_wall(const Vector& step) {
  const Network& network = objective.network();
  const Vector end = point.theta + step;
  Index weight = 0, short_unit = -1;
  double most = end.cwiseAbs().maxCoeff(&weight) - set_.bound;
  for (Index unit = 0; unit < network.layers().front().units; ++unit) {
    const auto now = input_weights(network, point.theta, unit);
    const double crossed = set_.eta - now.dot(input_weights(network, end, unit)) / now.norm();
    if (crossed > most) most = crossed, short_unit = unit;
  }
  if (!(most > 1e-8 * set_.eta)) return false;

  Wall wall{Vector::Zero(step.size()), short_unit < 0 ? -set_.bound : set_.eta, {}};
  if (short_unit < 0) {
    wall.normal[weight] = end[weight] > 0 ? -1 : 1;
  } else {
    input_weights(network, wall.normal, short_unit) =
        input_weights(network, point.theta, short_unit).normalized();
  }
  wall.least -= wall.normal.dot(point.theta);
  wall.response = wall.normal;
  system_.solve(wall.response);
  walls_.push_back(std::move(wall));
  return true;
}

// step = free_step + sum(push_i response_i), with the pushes that end it on every wall.
// A wall can only push, so one that would have to pull is let go.
bool BoundedMinimiser::lean_on_walls(const Vector& free_step, Vector& step) {
  while (!walls_.empty()) {
    const Index count = static_cast<Index>(walls_.size());
    Matrix coupling = padded_square(count);
    Vector pushes(count);
    for (Index i = 0; i < count; ++i) {
      pushes[i] = walls_[i].least - walls_[i].normal.dot(free_step);
      for (Index j = 0; j <= i; ++j) coupling(i, j) = walls_[i].normal.dot(walls_[j].response);
    }
    Cholesky factor(count);
    if (!factor.factorise(coupling, Vector::Zero(count))) return false;
    factor.solve(pushes);
    Index weakest = 0;
    if (pushes.minCoeff(&weakest) < 0) {
      walls_.erase(walls_.begin() + weakest);
      continue;
    }
    step = free_step;
    for (Index i = 0; i < count; ++i) step += pushes[i] * walls_[i].response;
    return true;
  }
  return false;
}

}  // namespace mlpselect
