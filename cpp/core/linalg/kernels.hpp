// The matrix products under everything else. Matrices here are tall, narrow and already in cache,
// where a general product spends as long packing as multiplying; these work in place.
// `rows` is always a whole number of cache lines.
#pragma once

#include "core/base/types.hpp"

namespace mlpselect {

template <class Scalar>
constexpr Index kLine = kRun * sizeof(double) / sizeof(Scalar);
template <class Scalar>
constexpr Index whole_lines(Index count) {
  return (count + kLine<Scalar> - 1) / kLine<Scalar> * kLine<Scalar>;
}
template <class Scalar>
using MatrixOf = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic>;

inline View<float> view(MatrixOf<float>& matrix) { return {matrix.data(), matrix.rows()}; }
inline View<const float> view(const MatrixOf<float>& matrix) {
  return {matrix.data(), matrix.rows()};
}

// A small right-hand factor with any strides, so that it can be read transposed.
template <class Scalar>
struct FactorOf {
  const Scalar* data;
  Index row_stride;
  Index column_stride;
};
using Factor = FactorOf<double>;
inline Factor plain(In matrix) { return {matrix.data, 1, matrix.stride}; }
inline Factor transposed(In matrix) { return {matrix.data, matrix.stride, 1}; }
inline FactorOf<float> transposed(View<const float> matrix) {
  return {matrix.data, matrix.stride, 1};
}

// out = A B, with A rows x depth and B depth x columns.
void assign_product(Out out, In a, Factor b, Index rows, Index depth, Index columns);

// out -= A B.
void subtract_product(Out out, In a, Factor b, Index rows, Index depth, Index columns);
void subtract_product(View<float> out, View<const float> a, FactorOf<float> b, Index rows,
                      Index depth, Index columns);

// out += A'B, with A rows x a_columns and B rows x b_columns.
void add_cross_product(Out out, In a, Index a_columns, In b, Index b_columns, Index rows);
void add_cross_product(Out out, View<const float> a, Index a_columns, View<const float> b,
                       Index b_columns, Index rows);

// The same where A'B is symmetric. Only the lower triangle of `out` is sure to get its share.
void add_lower_cross_product(Out out, In a, In b, Index columns, Index rows);

// out = diag(scales) A.
void scale_rows(Out out, In a, const double* scales, Index rows, Index columns);

// values <- tanh(values), to an absolute error of a few roundings.
void apply_tanh(double* values, Index count);

}  // namespace mlpselect
