// Densities of errors, and their covariance between outputs. NaN is an error that was not measured.
// A matrix for each row is flattened into that row, and a single row of such serves for all.
#pragma once

#include "core/base/types.hpp"

namespace mlpselect {

struct Distances {
  Vector squares;           // e' inverse(scale) e, over the measured outputs
  Vector log_determinants;  // of the scale matrix of those
};
Distances distances(const Matrix& errors, const Matrix& scales);

// Of a multivariate Student t, or with infinite freedom a Gaussian.
Vector log_student(const Matrix& errors, const Matrix& scales, double freedom);
double log_student(double square, double log_determinant, Index outputs, double freedom);

inline Matrix flattened(const Matrix& square) { return square.reshaped(1, square.size()); }
// For each row, a' a flattened.
Matrix outer_rows(const Matrix& a);
Matrix correlation_of(const Matrix& covariance);
Matrix with_deviations(const Matrix& correlation, const Vector& deviations);

// The mean of e e', by EM if there are gaps.
Matrix scatter_across_gaps(const Matrix& errors);

// That of `scatter`, a sum of `freedom` squared errors, shrunk towards none as the evidence asks.
Matrix noise_correlation(Matrix scatter, double freedom);
Matrix correlation_across_gaps(const Matrix& errors);

// About zero and not about their mean, since a bias is an error too.
Matrix held_out_noise(const Matrix& errors, const Vector& row_weights, double freedom);

}  // namespace mlpselect
