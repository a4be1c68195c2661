// How each row's outputs depend on the weights.
#pragma once

#include <vector>

#include <functional>

#include "core/network/objective.hpp"

namespace mlpselect {

// The Jacobian of a few rows at a time. The whole of it is never held.
class RowJacobians {
 public:
  RowJacobians(const Network& network, Index rows);

  // For the rows from `first` on in block b: the derivatives of mix.row(o) . outputs, for each o.
  void compute(const Table& table, const Point& point, Index b, Index first, Index rows,
               const Matrix& mix);

  // Rows by weights, with zero columns up to a whole run.
  const Matrix& of_output(Index o) const { return jacobians_[o]; }

 private:
  const Network& network_;
  std::vector<Matrix> jacobians_;
  Matrix deltas_;
  Vector ones_;
};

// product = the first `rows` rows of a Jacobian times some F. It has as many rows as the Jacobian.
using TimesFactor = std::function<void(const Matrix& jacobian, Index rows, Matrix& product)>;

// For each row, M J F F' J' M' with M = mix, flattened into one column. If F F' is the weights'
// covariance, this is the row's leverage with the noise's whitener for M, and with the identity
// the covariance of its prediction.
Matrix output_covariances(const Table& table, const Network& network, const Point& point,
                          const Matrix& mix, const TimesFactor& times_factor);

}  // namespace mlpselect
