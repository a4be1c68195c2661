#include "core/models/evidence/fitter.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <stdexcept>
#include <utility>

namespace mlpselect {
namespace {

// Damped steps hand over once they gain less than this for each row.
constexpr double kHandOverByRow = 0.01;
constexpr double kStepTolerance = 0.01;
// A rise of less than this for each row is a small part of any held-out score's standard error.
constexpr double kRiseByRow = 0.002;
// Of a rise. The linear model's evidence is exact, and its updates are followed to their end.
constexpr double kStill = 0.1, kStillIfLinear = 1e-5;
// New noise counts as a multiple of the old up to this sum of squared relative differences.
constexpr double kMostUneven = 0.1;
constexpr double kLeastPrecision = 1e-4, kMostPrecision = 1e10;
// An input's precision stops rising when this much of one weight is still left to the data. An
// input that only matters once the large effects are fitted can then come back.
constexpr double kLeastEffective = 0.3;
// Where few rows have all of some outputs, a singular covariance fits those rows perfectly. The
// correlations are shrunk as if this many further rows had shown none.
constexpr double kUnrelatedRows = 1;

// The log density at zero of noise with a unit covariance.
double log_peak(const NoiseLaw& law, double d) {
  const double v = law.freedom;
  if (!law.is_student()) return -d / 2 * std::log(2 * EIGEN_PI);
  // std::lgamma sets a global sign, so threads may not call it.
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  return std::lgamma((v + d) / 2) - std::lgamma(v / 2) - d / 2 * std::log(v * EIGEN_PI);
}

// The group of each weight: one for each input, one for all hidden biases, and one for each later
// layer. The output biases are in none, and keep the precision that they start with.
constexpr Index kNoGroup = -1;

IndexVector group_weights(const Network& network, bool pool_inputs) {
  const Index inputs = network.inputs(), layers = network.layers().size();
  IndexVector groups(network.weight_count());
  for (Index l = 0; l < layers; ++l) {
    const Layer& layer = network.layers()[l];
    for (Index j = 0; j < layer.weight_count(); ++j) {
      const Index from = j % layer.fan_in;
      Index& group = groups[layer.first_weight + j];
      if (from + 1 == layer.fan_in) {
        group = l + 1 < layers ? inputs : kNoGroup;
      } else if (l > 0) {
        group = inputs + l;
      } else {
        group = pool_inputs ? 0 : from;
      }
    }
  }
  return groups;
}

}  // namespace

double KeptCurvature::build(const Objective& objective, const Point& point) {
  if (!next_scale_) largest_ = inner_.build(objective, point);
  scale_ = std::exchange(next_scale_, std::nullopt).value_or(1);
  return scale_ * largest_;
}

bool KeptCurvature::factorise(const Vector& decay, double damping) {
  return inner_.factorise(decay / scale_, damping / scale_);
}

void KeptCurvature::solve(Vector& x) const {
  inner_.solve(x);
  x /= scale_;
}

EvidenceFitter::EvidenceFitter(const Problem& problem)
    : network_(problem.network),
      objective_(problem),
      point_(problem),
      laplace_(make_laplace(problem)),
      curvature_(laplace_->curvature()),
      minimiser_(objective_, curvature_),
      inverse_(network_.weight_count()),
      quasi_newton_(objective_) {}

Mode EvidenceFitter::climb(const Mode& start, Schedule schedule) {
  const bool is_linear = network_.is_linear();
  laplace_->curvature().allow_rounding(true);
  move_to(start);
  const double rise = std::max(schedule.pace.least_rise, kRiseByRow * objective_.total_weight());
  Mode best = start;
  double highest = -kInfinity, before = highest;
  Index last_rise = 0;
  bool converged = false;
  for (Index round = 0;; ++round) {
    improve_weights(schedule.pace);
    const double now = approximate_posterior();
    if (now > highest + rise || is_linear) last_rise = round;
    if (now > highest || is_linear) {
      highest = now;
      best = here();
    }
    const bool is_still = std::abs(now - before) < (is_linear ? kStillIfLinear : kStill) * rise;
    converged =
        round > schedule.pooled_rounds && (is_still || round >= last_rise + schedule.pace.patience);
    if (converged || round + 1 == schedule.rounds) break;
    before = now;
    const EffectiveWeights effective = laplace_->effective_weights(objective_, point_);
    update_precisions(effective.by_weight, round < schedule.pooled_rounds);
    update_noise(effective.by_output);
    evaluate_under_new_noise();
  }

  laplace_->curvature().allow_rounding(false);
  move_to(best);
  const double log_evidence = approximate_posterior();
  Mode mode = here();
  mode.converged = converged;
  mode.log_evidence = log_evidence;
  mode.effective_weights = laplace_->effective_weights(objective_, point_).by_weight.sum();
  return mode;
}

void EvidenceFitter::evaluate_under_new_noise() {
  const Matrix before = point_.noise.covariance();
  objective_.evaluate(point_);
  const Matrix change = point_.noise.precision().lazyProduct(before);
  const double scale = change.diagonal().mean();
  const double squares = change.cwiseProduct(change.transpose()).sum() / (scale * scale);
  if (!network_.is_linear() && squares - change.rows() < kMostUneven) curvature_.keep(scale);
}

void EvidenceFitter::improve_weights(const Pace& pace) {
  if (network_.is_linear()) {
    // Under Gaussian noise F is quadratic, and one step solves it.
    minimiser_.restart(kLeastPrecision * 1e-8);
    minimiser_.minimise(point_, 1e-12, objective_.noise.is_student() ? pace.damped_steps : 1);
    return;
  }
  const double hand_over = kHandOverByRow * objective_.total_weight();
  if (minimiser_.minimise(point_, hand_over, pace.damped_steps).at_rounding) return;
  inverse_.start_from(curvature_);
  quasi_newton_.minimise(point_, inverse_, kStepTolerance, pace.quasi_newton_steps);
}

Mode EvidenceFitter::here() const {
  Mode mode{point_.theta, point_.value, objective_.noise.covariance};
  mode.precisions = objective_.decay;
  return mode;
}

void EvidenceFitter::move_to(const Mode& mode) {
  point_.theta = mode.theta;
  objective_.decay = mode.precisions;
  objective_.noise.covariance = mode.covariance;
  objective_.evaluate(point_);
}

double EvidenceFitter::approximate_posterior() {
  const Curvature& curvature = laplace_->curvature();
  for (;;) {
    if (!std::isfinite(point_.value)) throw std::domain_error("the rows to fit are not finite");
    const bool was_to_round = curvature.will_round();
    curvature_.build(objective_, point_);
    const bool has_factor = curvature_.factorise(objective_.decay, 0);
    if (was_to_round && !curvature.will_round()) continue;
    if (has_factor) break;
    // On noise-free outputs, rounding can leave A without a factor. More noise restores it.
    objective_.noise.covariance.diagonal() *= 4;
    objective_.evaluate(point_);
  }
  const double normaliser = log_normaliser();
  return objective_.total_weight() * normaliser - point_.value +
         (objective_.decay.array().log().sum() - laplace_->log_determinant()) / 2;
}

double EvidenceFitter::log_normaliser() const {
  const Index d = network_.outputs();
  const double log_determinant = point_.noise.log_determinant();
  const Gaps* gaps = objective_.gaps();
  if (!gaps) return log_peak(objective_.noise, d) - log_determinant / 2;
  Vector peaks(d + 1);
  for (Index lacking = 0; lacking <= d; ++lacking)
    peaks[lacking] = log_peak(objective_.noise, d - lacking);
  const Columns counts = count_gaps(objective_.table());
  double sum = 0;
  for (Index i = 0; i < counts.rows(); ++i) {
    const double own = log_determinant - gaps->log_determinants_lost()[i];
    sum += objective_.row_weights()(i, 0) * (peaks[static_cast<Index>(counts(i, 0))] - own / 2);
  }
  return sum / objective_.total_weight();
}

// alpha = gamma / |theta|^2 for each group, with gamma its effective number of weights.
void EvidenceFitter::update_precisions(const Vector& effective, bool pool_inputs) {
  const IndexVector groups = group_weights(network_, pool_inputs);
  Vector gamma = Vector::Zero(network_.inputs() + network_.layers().size()), squares = gamma;
  for (Index j = 0; j < groups.size(); ++j) {
    if (groups[j] == kNoGroup) continue;
    gamma[groups[j]] += effective[j];
    squares[groups[j]] += point_.theta[j] * point_.theta[j];
  }
  for (Index j = 0; j < groups.size(); ++j) {
    const Index g = groups[j];
    if (g == kNoGroup) continue;
    double& alpha = objective_.decay[j];
    double wanted = gamma[g] > 0 && squares[g] > 0 ? gamma[g] / squares[g] : kMostPrecision;
    if (g < network_.inputs() && !network_.is_linear()) {
      wanted = std::min(wanted, alpha * std::max(1.0, gamma[g] / kLeastEffective));
    }
    alpha = std::clamp(wanted, kLeastPrecision, kMostPrecision);
  }
}

// m C = S + sum of J inverse(A) J', where the sum is L H L' for C = L L' and H its whitened form.
// Gaps make it a step of EM, in which each adds its own variance given the row's measured outputs.
void EvidenceFitter::update_noise(Matrix effective) {
  const Gaps* gaps = objective_.gaps();
  const double m = objective_.total_weight();
  if (gaps) {
    effective.diagonal().array() += m;
    for (Index i = 0; i < objective_.table().rows(); ++i) {
      effective -= objective_.row_weights()(i, 0) * gaps->projection(i);
    }
  }
  const Noise& noise = point_.noise;
  const Matrix lower = noise.covariance().lazyProduct(noise.whitener().transpose());
  const Matrix half = lower.lazyProduct(effective);
  Matrix next = noise.scatter() + half.lazyProduct(lower.transpose());
  next /= m;
  if (gaps) {
    const Vector variances = next.diagonal();
    next *= m / (m + kUnrelatedRows);
    next.diagonal() = variances;
  }
  next.diagonal().array() += kNoiseFloor;
  objective_.noise.covariance = (next + next.transpose()) / 2;
}

}  // namespace mlpselect
