// Outputs at new rows, and how far the weights' uncertainty carries into them.
#pragma once

#include "core/posterior/laplace.hpp"

namespace mlpselect {

struct Prediction {
  Matrix means;        // rows x outputs
  Matrix covariances;  // J inverse(A) J' of each row, flattened into a column
};

// With the network linearised at theta, and the two parts of a WeightCovariance. It refers to its
// arguments, and keeps its workspace from one batch of rows to the next.
class Predictions {
 public:
  Predictions(const Network& network, const Vector& theta, const Eigen::Ref<const Matrix>& factor,
              const Vector& prior_variances);

  Prediction operator()(const Matrix& inputs);

 private:
  void multiply_jacobian(Index output, Index rows);

  const Network& network_;
  const Vector& theta_;
  const Eigen::Ref<const Matrix>& factor_;
  Vector prior_roots_;
  bool is_upper_;
  Matrix z_, units_, deltas_, jacobian_;
  std::vector<Matrix> products_, prior_products_;  // for each output
};

// The same at an evaluated point, with its weight_covariance().
Prediction predict(const Objective& objective, const Point& point, const Matrix& inputs);

}  // namespace mlpselect
