// Outputs at new rows, and how far the weights' uncertainty carries into them.
#pragma once

#include "core/posterior/laplace.hpp"

namespace mlpselect {

struct Prediction {
  Matrix means;        // rows x outputs
  Matrix covariances;  // J inverse(A) J' of each row, flattened into a column
};

// With the network linearised at theta, and the two parts of a WeightCovariance.
Prediction predict(const Network& network, const Vector& theta,
                   const Eigen::Ref<const Matrix>& factor, const Vector& prior_variances,
                   const Matrix& inputs);

// The same at an evaluated point, with its weight_covariance().
Prediction predict(const Objective& objective, const Point& point, const Matrix& inputs);

}  // namespace mlpselect
