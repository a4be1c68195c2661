#include "core/models/noise.hpp"

#include <cmath>
#include <map>
#include <utility>

#include "core/linalg/decompositions.hpp"
#include "core/network/noise.hpp"

namespace mlpselect {
namespace {

// Far outside the data a covariance is singular to rounding, which this share of its diagonal
// cures.
constexpr double kNudge = 1e-13;
constexpr int kRoundsOfEm = 20;
// The correlation's prior is worth 1e-6 to 1e4 rows, in this many geometric steps.
constexpr int kPriorSteps = 46;

Matrix nudged_factor(Matrix scale) {
  scale.diagonal() *= 1 + kNudge;
  return cholesky_factor(scale);
}

}  // namespace

Distances distances(const Matrix& errors, const Matrix& scales) {
  const Index n = errors.rows(), d = errors.cols();
  const bool is_shared = scales.rows() != n;
  if (d == 1) {
    const Eigen::ArrayXd own = scales.col(0).replicate(is_shared ? n : 1, 1) * (1 + kNudge);
    const Flags is_gap = errors.col(0).array().isNaN();
    return {is_gap.select(0, (errors.col(0).array() / own.sqrt()).square()),
            is_gap.select(0, own.log())};
  }
  Distances found{Vector::Zero(n), Vector::Zero(n)};
  Matrix lower(d, d);
  Vector whitened(d);
  IndexVector own(d);
  for (Index i = 0, count = 0; i < n; ++i) {
    const Index before = std::exchange(count, 0);
    for (Index o = 0; o < d; ++o) {
      if (!std::isnan(errors(i, o))) own[count++] = o;
    }
    const bool keeps_factor = is_shared && before == d && count == d;
    for (Index j = 0; j < count; ++j) {
      for (Index k = 0; k <= j && !keeps_factor; ++k) {
        const double entry =
            scales(is_shared ? 0 : i, own[j] * d + own[k]) * (1 + kNudge * (j == k));
        const double rest = entry - lower.col(j).head(k).dot(lower.col(k).head(k));
        lower(k, j) = k < j ? rest / lower(k, k) : std::sqrt(std::max(rest, kNudge * entry));
      }
      whitened[j] = (errors(i, own[j]) - lower.col(j).head(j).dot(whitened.head(j))) / lower(j, j);
      found.log_determinants[i] += 2 * std::log(lower(j, j));
    }
    found.squares[i] = whitened.head(count).squaredNorm();
  }
  return found;
}

double log_student(double square, double log_determinant, Index outputs, double freedom) {
  const auto d = static_cast<double>(outputs);
  if (std::isinf(freedom)) return -(d * std::log(2 * kPi) + log_determinant + square) / 2;
  thread_local double known_freedom = 0, known_outputs = -1, peak = 0;
  if (freedom != known_freedom || d != known_outputs) {
    known_freedom = freedom, known_outputs = d;
    peak =
        std::lgamma((freedom + d) / 2) - std::lgamma(freedom / 2) - d / 2 * std::log(freedom * kPi);
  }
  return peak - log_determinant / 2 - (freedom + d) / 2 * std::log1p(square / freedom);
}

Vector log_student(const Matrix& errors, const Matrix& scales, double freedom) {
  auto [values, log_determinants] = distances(errors, scales);
  for (Index i = 0; i < values.size(); ++i) {
    const Index measured = errors.cols() - errors.row(i).array().isNaN().count();
    values[i] = log_student(values[i], log_determinants[i], measured, freedom);
  }
  return values;
}

Matrix outer_rows(const Matrix& a) {
  const Index d = a.cols();
  Matrix products(a.rows(), d * d);
  for (Index j = 0; j < d; ++j) products.middleCols(j * d, d) = a.col(j).asDiagonal() * a;
  return products;
}

Matrix with_deviations(const Matrix& correlation, const Vector& deviations) {
  return correlation.cwiseProduct(deviations * deviations.transpose());
}

Matrix correlation_of(const Matrix& covariance) {
  return with_deviations(covariance, covariance.diagonal().cwiseSqrt().cwiseInverse());
}

Matrix scatter_across_gaps(const Matrix& errors) {
  const Index n = errors.rows(), d = errors.cols();
  const Matrix seen = (!errors.array().isNaN()).cast<double>();
  Matrix known = errors.array().isNaN().select(0, errors);
  const Vector counts = seen.colwise().sum().cwiseMax(1);
  const Vector sizes =
      (known.colwise().squaredNorm().transpose().cwiseQuotient(counts).array() + 1e-30).sqrt();
  known = known * sizes.cwiseInverse().asDiagonal();
  std::map<std::vector<double>, std::vector<Index>> patterns;
  for (Index i = 0; i < n; ++i) patterns[{seen.row(i).begin(), seen.row(i).end()}].push_back(i);
  Matrix scatter = Matrix::Identity(d, d);
  for (int round = 0; round < kRoundsOfEm; ++round) {
    // One more row, of unrelated errors, keeps it from fitting a few complete rows perfectly.
    Matrix total = Matrix::Identity(d, d);
    for (const auto& [pattern, rows] : patterns) {
      const IndexVector own = where(Eigen::ArrayXd::Map(pattern.data(), d) > 0);
      const Matrix lower = nudged_factor(scatter(own, own));
      Matrix half = scatter(own, all), whitened = known(rows, own).transpose();
      for (Matrix* each : {&half, &whitened})
        lower.triangularView<Eigen::Lower>().solveInPlace(*each);
      const Matrix filled = whitened.transpose() * half;
      total += filled.transpose() * filled;
      total += static_cast<double>(rows.size()) * (scatter - half.transpose() * half);
    }
    scatter = (total + total.transpose()) / (2.0 * static_cast<double>(n + 1));
  }
  return with_deviations(scatter, sizes);
}

// The prior is inverse Wishart, with scale a I and a + d - 1 degrees of freedom.
Matrix noise_correlation(Matrix scatter, double freedom) {
  const Index d = scatter.rows();
  if (d == 1) return Matrix::Ones(1, 1);
  scatter.diagonal().array() += freedom * kNoiseFloor;
  scatter = freedom * correlation_of(scatter);
  const Vector spectrum = leading_eigenpairs(scatter, d).values.cwiseMax(0);
  double best = 0, highest = -kInfinity;
  for (int step = 0; step <= kPriorSteps; ++step) {
    const double a = 1e-6 * std::pow(1e10, 1.0 * step / kPriorSteps), prior = a + d - 1;
    double evidence = 0;
    for (Index j = 0; j < d; ++j) {
      evidence += std::lgamma((prior - j + freedom) / 2) - std::lgamma((prior - j) / 2) +
                  prior / 2 * std::log(a) - (prior + freedom) / 2 * std::log(a + spectrum[j]);
    }
    if (evidence > highest) highest = evidence, best = a;
  }
  return (scatter + best * Matrix::Identity(d, d)) / (freedom + best);
}

Matrix correlation_across_gaps(const Matrix& errors) {
  const Index d = errors.cols();
  if (d == 1) return Matrix::Ones(1, 1);
  if (!errors.hasNaN()) return noise_correlation(errors.transpose() * errors, errors.rows());
  const Matrix seen = (!errors.array().isNaN()).cast<double>(), pairs = seen.transpose() * seen;
  const double shared_rows = std::max((pairs.sum() - pairs.trace()) / (d * (d - 1)), 1.0);
  return noise_correlation(shared_rows * scatter_across_gaps(errors), shared_rows);
}

Matrix held_out_noise(const Matrix& errors, const Vector& row_weights, double freedom) {
  const Matrix squares =
      errors.transpose() * Matrix(row_weights.asDiagonal() * errors) / row_weights.sum();
  return with_deviations(noise_correlation(freedom * squares, freedom),
                         (squares.diagonal().array() + kNoiseFloor).sqrt());
}

}  // namespace mlpselect
