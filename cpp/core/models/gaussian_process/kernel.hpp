// The covariance of a Gaussian process. With a = sqrt(5) times the distance between two rows, each
// input measured in its own length scale, the plain one is
//
//   constant + signal^2 (1 + a + a^2/3) exp(-a)     Matern 5/2, or if it is smooth
//   constant + signal^2 exp(-a^2/10)                the squared exponential.
//
// With ramps, each input is first replaced by its learned curve, and three terms are added: a
// Matern 3/2 with scales of its own, a line in the curves, and an independent step for each ramp.
#pragma once

#include "core/preprocess/ramps.hpp"

namespace mlpselect::gaussian_process {

// Rows that meet a factor together: enough to repay reading it, few enough to stay in cache.
constexpr Index kBlock = 6 * kRun;

// What stays fixed while the hyperparameters move, and where each lies among their `logs`.
struct Form {
  Index inputs;
  double constant_variance;
  bool is_smooth = false;
  Ramps ramps = {};

  bool is_curved() const { return ramps.count() > 0; }
  Index terms() const { return 1 + is_curved(); }  // that depend on a distance

  Index length(Index term, Index input) const { return term * (inputs + 2) + input; }
  Index signal(Index term) const { return length(term, inputs); }
  Index noise() const { return inputs + 1; }
  Index line() const { return signal(1) + 1; }
  Index steps(Index input) const { return line() + 1 + input; }
  Index height(Index ramp) const { return steps(inputs) + ramp; }
  Index size() const { return is_curved() ? height(ramps.count()) : inputs + 2; }

  // The ramps' values, or else the inputs themselves.
  Matrix pieces(const Matrix& x) const { return is_curved() ? ramps.values(x) : x; }
};

class Kernel {
 public:
  Kernel(const Vector& logs, const Form& form);

  // A row's coordinates are sums of these: one set for each term's distance, and then features,
  // whose products are the remaining terms.
  struct Summand {
    Index coordinate, piece;
    double weight;
    Index log;     // of the scale that it is proportional to,
    double power;  // or inversely so
    Index height;  // the log of its ramp's height, or -1
  };

  Index coordinates() const { return first_feature() + features(); }
  Index first_feature() const { return form.terms() * form.inputs; }
  Index features() const { return form.is_curved() ? form.inputs + form.ramps.count() : 0; }

  // The coordinates, with zero rows added to fill whole runs.
  Matrix scaled(const Matrix& x) const { return from_pieces(form.pieces(x)); }
  Matrix from_pieces(const Matrix& pieces) const;

  // Where to keep more than the sum: each term's -(dk/da) / a, and the second term itself.
  struct Parts {
    Out decays[2], rough;
  };
  // values(i, j) = k(a_i, b_j) for scaled rows. Both counts are whole numbers of runs.
  void fill(Out values, In a, Index rows, In b, Index columns, const Parts& parts = {}) const;

  // The same among the first `count` rows, in the lower triangle, and zero in the padding.
  void fill_lower(Matrix& values, const Matrix& scaled, Index count, const Parts& parts = {}) const;

  // k(x, x) of scaled rows.
  Vector variances(const Matrix& scaled) const;

  // What rows of these weights add to the diagonal.
  Vector noise_of(const Vector& weights) const;
  double jitter() const { return kJitter * (signal_variances[0] + form.constant_variance); }

  // The share of the variance that is added to the noise, so that a noise-free output still has a
  // factor. It is some ten times the rounding error of a few thousand rows' factorisation.
  static constexpr double kJitter = 1e-11;

  Form form;
  std::vector<Summand> summands;
  double signal_variances[2] = {};
  double noise_variance;
};

}  // namespace mlpselect::gaussian_process
