// Matrix decompositions, behind plain functions since Eigen's are slow to compile.
#pragma once

#include "core/base/types.hpp"

namespace mlpselect {

struct Eigenpairs {
  Vector values;   // the largest first
  Matrix vectors;  // a column for each
};

// Of a symmetric matrix: the `count` largest.
Eigenpairs leading_eigenpairs(const Matrix& symmetric, Index count);

// The largest singular values of x with their right singular vectors: `count`, or fewer if the
// rest are rounding. Each vector's largest entry is positive.
Eigenpairs leading_singular_vectors(Matrix x, Index count);

// Lower triangular, with L L' the matrix. Where rounding has left no pivot the column is zero, so
// this also takes covariances that are singular.
Matrix cholesky_factor(const Matrix& symmetric);

// R'R = x'x, with R upper triangular and at most as many rows as x.
Matrix triangle_of(const Matrix& x);

}  // namespace mlpselect
