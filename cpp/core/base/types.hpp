#pragma once

#include <Eigen/Core>
#include <limits>

namespace mlpselect {

using Index = Eigen::Index;
using Matrix = Eigen::MatrixXd;
using Vector = Eigen::VectorXd;
using IndexVector = Eigen::Matrix<Index, Eigen::Dynamic, 1>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Kernels work on runs of 8 doubles: one cache line, and a whole number of SIMD packets.
constexpr Index kRun = 8;
// The rows that a product's largest tile takes at once.
constexpr Index kPanel = 3 * kRun;

constexpr Index whole_runs(Index count) { return (count + kRun - 1) / kRun * kRun; }

// An odd number of cache lines between columns spreads them over all the cache's sets.
constexpr Index column_stride(Index rows) { return whole_runs(rows) | kRun; }

// Columns of a column-major array that someone else owns.
template <class Scalar>
struct View {
  Scalar* data;
  Index stride;

  Scalar* column(Index j) const { return data + j * stride; }
  View from(Index row, Index j) const { return {column(j) + row, stride}; }
  operator View<const Scalar>() const { return {data, stride}; }
};
using Out = View<double>;
using In = View<const double>;

inline Out view(Matrix& matrix) { return {matrix.data(), matrix.rows()}; }
inline In view(const Matrix& matrix) { return {matrix.data(), matrix.rows()}; }

}  // namespace mlpselect
