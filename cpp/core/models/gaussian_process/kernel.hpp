// The covariance of a Gaussian process: k = signal^2 (1 + a + a^2/3) exp(-a) + constant, where a is
// sqrt(5) times the distance between two rows, each input measured in its own length scale.
#pragma once

#include "core/base/types.hpp"

namespace mlpselect::gaussian_process {

// Rows that meet a factor together: enough to repay reading it, few enough to stay in cache.
constexpr Index kBlock = 6 * kRun;

class Kernel {
 public:
  // `logs` are the logarithms of the length scales, the signal's deviation and the noise's.
  Kernel(const Vector& logs, double constant_variance);

  // Rows in units where their distance is a, with zero rows added to fill whole runs.
  Matrix scaled(const Matrix& rows) const;

  // values(i, j) = k(a_i, b_j) for scaled rows, and decays(i, j) = -(dk/da) / a if it has data.
  // Both counts are whole numbers of runs.
  void fill(Out values, Out decays, In a, Index rows, In b, Index columns) const;

  // The same among the first `count` rows, in the lower triangle, and zero in the padding.
  void fill_lower(Matrix& values, Matrix* decays, const Matrix& scaled, Index count) const;

  // What rows of these weights add to the diagonal.
  Vector noise_of(const Vector& weights) const;

  double variance() const { return signal_variance + constant_variance; }

  // The share of the variance that is added to the noise, so that a noise-free output still has a
  // factor. It is some ten times the rounding error of a few thousand rows' factorisation.
  static constexpr double kJitter = 1e-11;

  Vector rates;  // sqrt(5) / length scale
  double signal_variance;
  double noise_variance;
  double constant_variance;
};

}  // namespace mlpselect::gaussian_process
