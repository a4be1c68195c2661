#include "core/models/gaussian_process/search.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

namespace mlpselect::gaussian_process {
namespace {

constexpr int kMostSteps = 60;
// No step changes a log by more, since the curvature says little that far away.
constexpr double kLongestStep = 1.5;
// The curvature is made afresh at each step, so old corrections to it go stale.
constexpr std::size_t kRememberedSteps = 3;

constexpr double kWantedAcceptance = 0.8;

struct Secant {
  Vector step, gradient_change;
};

// Limited-memory BFGS by two loops (Nocedal and Wright, 2006, algorithm 7.4).
Vector direction_from(const Cholesky& curvature, const std::vector<Secant>& secants,
                      const Vector& gradient) {
  Vector direction = -gradient;
  std::vector<double> shares(secants.size());
  for (std::size_t i = secants.size(); i-- > 0;) {
    const auto& [s, y] = secants[i];
    shares[i] = s.dot(direction) / s.dot(y);
    direction -= shares[i] * y;
  }
  curvature.solve(direction);
  for (std::size_t i = 0; i < secants.size(); ++i) {
    const auto& [s, y] = secants[i];
    direction += (shares[i] - y.dot(direction) / s.dot(y)) * s;
  }
  return direction;
}

}  // namespace

Search::Search(Observations rows, const Prior& prior, Pace pace)
    : likelihood_(std::move(rows), prior.form),
      prior_(prior),
      pace_(pace),
      curvature_(prior.centre.size()) {}

double Search::evaluate(const Vector& logs) {
  const Vector offset = (logs - prior_.centre).cwiseProduct(prior_.free);
  pull_ = prior_.precision * offset;
  return likelihood_.evaluate(logs) + offset.dot(pull_) / 2 + prior_.log_width;
}

Vector Search::gradient() { return (likelihood_.gradient() + pull_).cwiseProduct(prior_.free); }

void Search::factorise_curvature() {
  const Index size = prior_.free.size();
  Matrix matrix = likelihood_.information();
  auto used = matrix.topLeftCorner(size, size);
  used = prior_.free.asDiagonal() * used * prior_.free.asDiagonal();
  used += prior_.precision;
  curvature_.factorise_shifted(matrix, Vector::Zero(size));
}

Summit Search::climb(const Vector& start) {
  Summit at{start, evaluate(start), false};
  if (!std::isfinite(at.value)) return at;
  std::vector<Secant> secants;
  Vector slopes = gradient();
  for (int step = 0; step < kMostSteps; ++step) {
    factorise_curvature();
    const Vector direction = direction_from(curvature_, secants, slopes);
    const double slope = slopes.dot(direction);
    at.converged = -slope < 2 * pace_.tolerance;
    if (at.converged) break;

    // Armijo's rule, for as long as the step still promises something.
    double length = std::min(1.0, kLongestStep / direction.cwiseAbs().maxCoeff());
    double value = evaluate(at.logs + length * direction);
    while (!(value < at.value + 1e-4 * length * slope)) {
      length *= 0.3;
      if (!(-slope * length > pace_.tolerance)) return {at.logs, at.value, std::isfinite(value)};
      value = evaluate(at.logs + length * direction);
    }
    at = {at.logs + length * direction, value, false};

    Secant secant{length * direction, -slopes};
    slopes = gradient();
    secant.gradient_change += slopes;
    if (secants.size() == kRememberedSteps) secants.erase(secants.begin());
    if (secant.step.dot(secant.gradient_change) > 0) {
      secants.push_back(std::move(secant));
    } else {
      secants.clear();
    }
  }
  return at;
}

// The curvature at the mode is the mass matrix. The length of a leap adapts by ever smaller
// amounts (Robbins and Monro), since it must suit parts of the posterior that the warm-up missed.
Matrix Search::draw(const Vector& mode, Index count, Random random) {
  const Index size = mode.size();
  Vector logs = mode;
  double value = evaluate(logs);
  Vector slopes = gradient();
  factorise_curvature();
  Matrix padded = Matrix::Identity(column_stride(size), whole_runs(size));
  curvature_.whiten(view(padded), whole_runs(size));
  const Matrix root = prior_.free.asDiagonal() * padded.topLeftCorner(size, size);

  Matrix draws(size, count);
  double leap = pace_.first_leap / std::pow(static_cast<double>(size), 0.25);
  for (Index path = 0; path < pace_.warm_up_paths + count * pace_.paths_per_draw; ++path) {
    Vector momentum(size), trial = logs, trial_slopes = slopes;
    for (Index k = 0; k < size; ++k) momentum[k] = random.normal();
    const double energy = value + momentum.squaredNorm() / 2;
    // Paths of one length could return to where they began.
    const double length = leap * (0.5 + random.uniform());
    double trial_value = value;
    for (int i = 0; i < pace_.leaps && std::isfinite(trial_value); ++i) {
      momentum -= root.transpose() * trial_slopes * (i == 0 ? length / 2 : length);
      trial += root * momentum * length;
      trial_value = evaluate(trial);
      if (std::isfinite(trial_value)) trial_slopes = gradient();
    }
    momentum -= root.transpose() * trial_slopes * (length / 2);
    const double gain = energy - trial_value - momentum.squaredNorm() / 2;
    const double acceptance = std::isfinite(gain) ? std::exp(std::min(gain, 0.0)) : 0;
    if (random.uniform() < acceptance) {
      logs = trial;
      value = trial_value;
      slopes = trial_slopes;
    }
    leap *= std::exp((acceptance - kWantedAcceptance) / std::sqrt(1.0 + static_cast<double>(path)));
    if (path >= pace_.warm_up_paths)
      draws.col((path - pace_.warm_up_paths) / pace_.paths_per_draw) = logs;
  }
  return draws;
}

}  // namespace mlpselect::gaussian_process
