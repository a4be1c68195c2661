// How each row's outputs depend on the weights.
#pragma once

#include <vector>

#include "core/kernels/cholesky.hpp"
#include "core/model/objective.hpp"

namespace mlpselect {

// The Jacobian of a few rows at a time. The whole of it is never held.
class RowJacobians {
 public:
  RowJacobians(const Network& network, Index rows);

  // For the rows from `first` on in block b: the derivatives of mix.row(o) . outputs, for each o.
  void compute(const Table& table, const Point& point, Index b, Index first, Index rows,
               const Matrix& mix);

  // Rows by weights, with zero columns up to a whole run.
  Matrix& of_output(Index o) { return jacobians_[o]; }

 private:
  const Network& network_;
  std::vector<Matrix> jacobians_;
  Matrix deltas_;
  Vector ones_;
};

// For each row, M J inverse(A) J' M' with M = mix, flattened into one column.
// With the noise's whitener for M this is the row's leverage; with the identity, the covariance
// of its prediction when the weights' covariance is inverse(A).
Matrix output_covariances(const Problem& problem, const Point& point, const Cholesky& a,
                          const Matrix& mix);

}  // namespace mlpselect
