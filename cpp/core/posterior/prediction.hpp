// Outputs at new rows, and how far the weights' uncertainty carries into them.
#pragma once

#include "core/kernels/cholesky.hpp"
#include "core/model/objective.hpp"

namespace mlpselect {

struct Prediction {
  Matrix means;        // rows x outputs
  Matrix covariances;  // J inverse(A) J' of each row, flattened into a column
};

// For weights distributed as N(theta, inverse(A)), with the network linearised at theta.
Prediction predict(const Network& network, const Vector& theta, const Cholesky& a,
                   const Matrix& inputs);

// The same at an evaluated point, with A = normal matrix + diag(objective.decay).
Prediction predict(const Objective& objective, const Point& point, const Matrix& inputs);

}  // namespace mlpselect
