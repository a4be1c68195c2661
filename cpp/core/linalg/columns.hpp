#pragma once

#include <algorithm>

#include "core/base/types.hpp"

namespace mlpselect {

// A tall matrix cut into equal blocks of rows, each contiguous and small enough to stay in cache
// through a whole pass. The last block is padded; padding starts as zero.
class Columns {
 public:
  Columns(Index rows, Index columns)
      : rows_(rows),
        columns_(columns),
        blocks_(std::max<Index>(1, (rows + kMostRows - 1) / kMostRows)),
        block_rows_(whole_runs(std::max<Index>(1, (rows + blocks_ - 1) / blocks_))),
        values_(Matrix::Zero(column_stride(block_rows_), blocks_ * columns)) {}

  Index rows() const { return rows_; }
  Index columns() const { return columns_; }
  Index blocks() const { return blocks_; }
  Index block_rows() const { return block_rows_; }

  Out block(Index b) { return view(values_).from(0, b * columns_); }
  In block(Index b) const { return view(values_).from(0, b * columns_); }

  In row(Index i) const { return block(i / block_rows_).from(i % block_rows_, 0); }
  double& operator()(Index i, Index j) { return block(i / block_rows_).column(j)[i % block_rows_]; }
  double operator()(Index i, Index j) const {
    return block(i / block_rows_).column(j)[i % block_rows_];
  }

  // Room for `columns` columns of one block.
  Matrix scratch(Index columns) const { return Matrix::Zero(values_.rows(), columns); }

  void fill_column(Index j, double value) {
    for (Index b = 0; b < blocks_; ++b) std::fill_n(block(b).column(j), block_rows_, value);
  }

  template <class Source>
  void assign(const Source& source) {
    for (Index i = 0; i < rows_; ++i) {
      const Out row = block(i / block_rows_).from(i % block_rows_, 0);
      for (Index j = 0; j < source.cols(); ++j) *row.column(j) = source(i, j);
    }
  }

  Matrix to_matrix() const {
    Matrix matrix(rows_, columns_);
    for (Index b = 0; b * block_rows_ < rows_; ++b) {
      const Index first = b * block_rows_, count = std::min(block_rows_, rows_ - first);
      matrix.middleRows(first, count) = values_.block(0, b * columns_, count, columns_);
    }
    return matrix;
  }

 private:
  static constexpr Index kMostRows = 256;

  Index rows_;
  Index columns_;
  Index blocks_;
  Index block_rows_;
  Matrix values_;
};

// The rows to fit. A row of weight zero takes no part, which is also how a row is held out.
struct Table {
  template <class X, class Y, class W>
  Table(const X& x, const Y& y, const W& w)
      : inputs(x.rows(), x.cols() + 1), outputs(x.rows(), y.cols()), row_weights(x.rows(), 1) {
    inputs.assign(x);
    inputs.fill_column(x.cols(), 1);
    outputs.assign(y);
    row_weights.assign(w);
    has_gaps = y.hasNaN();
  }

  Index rows() const { return inputs.rows(); }

  Columns inputs;   // ends with a column of ones, which the biases multiply
  Columns outputs;  // NaN where one was not measured
  Columns row_weights;
  bool has_gaps;
};

}  // namespace mlpselect
