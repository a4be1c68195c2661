// The Gaussian approximation of the weights' posterior, whose precision is
// A = normal matrix + diag(decay).
#pragma once

#include <memory>

#include "core/solvers/curvature.hpp"

namespace mlpselect {

// How much of the fit the data determine, rather than the prior. Both parts sum to the effective
// number of weights: the vector over its entries, and the matrix along its diagonal.
struct EffectiveWeights {
  Vector by_weight;  // 1 - decay_j inverse(A)_jj, or its mean over those that leave one input
  Matrix by_output;  // the sum over rows of J inverse(A) J', with J whitened by the noise
};

// inverse(A) = F F', or, with more weights than observations, diag(prior_variances) - F F'.
struct WeightCovariance {
  Matrix factor;
  Vector prior_variances = {};
};

class Laplace {
 public:
  virtual ~Laplace() = default;

  // For damped steps. The rest describes its last factorisation, which must be undamped.
  virtual Curvature& curvature() = 0;

  virtual double log_determinant() const = 0;
  virtual EffectiveWeights effective_weights(const Objective& objective, const Point& point) = 0;
  virtual WeightCovariance covariance() const = 0;
};

// Works in the space of the weights or in that of the observations, whichever steps faster.
std::unique_ptr<Laplace> make_laplace(const Problem& problem);

// At an evaluated point, in the form with the smaller factor. Every error bar of a network comes
// from here, on held-out rows and in a saved model alike.
WeightCovariance weight_covariance(const Objective& objective, const Point& point);

}  // namespace mlpselect
