#pragma once

#include <Eigen/Core>
#include <limits>
#include <vector>

namespace mlpselect {

using Index = Eigen::Index;
using Matrix = Eigen::MatrixXd;
using Vector = Eigen::VectorXd;
using IndexVector = Eigen::Matrix<Index, Eigen::Dynamic, 1>;

using RowMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Flags = Eigen::Array<bool, Eigen::Dynamic, 1>;
using Eigen::placeholders::all;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
constexpr double kPi = 3.141592653589793;

// The positions that are true.
inline IndexVector where(const Flags& flags) {
  IndexVector positions(flags.count());
  for (Index i = 0, k = 0; i < flags.size(); ++i) {
    if (flags[i]) positions[k++] = i;
  }
  return positions;
}

inline IndexVector first_integers(Index count) { return where(Flags::Constant(count, true)); }

// Lists of row numbers, end to end: list f is rows[ends[f - 1]] up to rows[ends[f]].
struct RowLists {
  IndexVector rows;
  IndexVector ends;

  Index lists() const { return ends.size(); }
  Index begin(Index f) const { return f == 0 ? 0 : ends[f - 1]; }
  Index size(Index f) const { return ends[f] - begin(f); }
  const Index* list(Index f) const { return rows.data() + begin(f); }
  IndexVector operator[](Index f) const { return rows.segment(begin(f), size(f)); }
};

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
