#pragma once

#include "core/linalg/kernels.hpp"

namespace mlpselect {

// Room for a symmetric matrix in the layout that Cholesky reads. Only its lower triangle counts.
inline Matrix padded_square(Index size) {
  return Matrix::Zero(column_stride(size), whole_runs(size));
}

// A = L L', in panels of one run, with all memory allocated once.
template <class Scalar>
class CholeskyOf {
 public:
  explicit CholeskyOf(Index size);

  // Factorises A = matrix + diag(diagonal) + shift I. False if that is not positive definite.
  bool factorise(const Matrix& matrix, const Vector& diagonal, double shift = 0);

  // The same with as small a shift as will do. False only if the matrix is not finite, or far from
  // positive semidefinite.
  bool factorise_shifted(const Matrix& matrix, const Vector& diagonal);

  // x <- inverse(A) x.
  void solve(Vector& x) const;
  // x <- inverse(L') x, which gives standard normal draws the covariance inverse(A).
  void colour(Vector& x) const;

  // B <- B inverse(L'), so that B B' becomes B inverse(A) B'. B has whole_runs(size) columns,
  // of which those before `first_column` (a whole number of runs) are zero.
  void whiten(View<Scalar> b, Index rows, Index first_column = 0) const;

  // inverse(L'), which is upper triangular, in the layout of padded_square().
  Matrix inverse_factor() const;
  Vector inverse_diagonal() const;
  double log_determinant() const;
  // The least share of a diagonal entry that the earlier columns left. Rounding errors of A grow
  // by about its inverse.
  double least_pivot_share() const { return least_pivot_share_; }

 private:
  Scalar* padded_copy(const Vector& x) const;
  void substitute_backwards(Scalar* y) const;
  bool factorise_corner(Index first);
  void divide_by_corner(View<Scalar> panel, Index rows, Index first) const;

  Index size_;
  Index padded_;
  MatrixOf<Scalar> lower_;
  Eigen::Matrix<Scalar, Eigen::Dynamic, 1> reciprocals_;  // of L's diagonal
  MatrixOf<Scalar> corner_inverses_;  // inverse(L') of each diagonal block, side by side
  double least_pivot_share_ = 0;
};

using Cholesky = CholeskyOf<double>;

}  // namespace mlpselect
