#include "core/network/gaps.hpp"

#include <cmath>

#include "core/linalg/kernels.hpp"
#include "core/linalg/simd.hpp"
#include "core/network/noise.hpp"

namespace mlpselect {

Gaps::Gaps(const Table& table)
    : table_(table),
      whiteners_(table.rows(), table.outputs.columns() * table.outputs.columns()),
      lost_(table.rows()),
      whitened_(table.outputs.scratch(table.outputs.columns())) {}

void Gaps::move_to(const Matrix& covariance) {
  if (covariance_.size() > 0 && covariance == covariance_) return;
  const Index d = covariance.rows();
  const Noise noise(covariance_ = covariance);
  factor_ = noise.factor();
  Matrix own;
  Vector direction;
  for (Index i = 0; i < table_.rows(); ++i) {
    const In y = table_.outputs.row(i);
    own = noise.whitener();
    lost_[i] = 0;
    // Gram and Schmidt's method, which leaves zeros in the gaps' columns.
    for (Index gap = 0; gap < d; ++gap) {
      if (!std::isnan(*y.column(gap))) continue;
      const double length = own.col(gap).norm();
      direction = own.col(gap) / length;
      lost_[i] -= 2 * std::log(length);
      for (Index p = 0; p < d; ++p) own.col(p) -= direction.dot(own.col(p)) * direction;
      own.col(gap).setZero();
    }
    const Index rows = whiteners_.block_rows();
    const Out kept = whiteners_.block(i / rows).from(i % rows, 0);
    for (Index k = 0; k < d * d; ++k) *kept.column(k) = own.data()[k];
  }
}

void Gaps::fill(Columns& residuals) {
  using namespace simd;
  const Index d = factor_.rows(), rows = residuals.block_rows();
  for (Index b = 0; b < residuals.blocks(); ++b) {
    whitened_.setZero();
    for (Index p = 0; p < d; ++p) {
      double* residual = residuals.block(b).column(p);
      const double* observed = table_.outputs.block(b).column(p);
      for (Index i = 0; i < rows; ++i) residual[i] = std::isnan(observed[i]) ? 0 : residual[i];
      for (Index o = 0; o < d; ++o) {
        const double* entry = whiteners_.block(b).column(p * d + o);
        double* sum = &whitened_(0, o);
        for_packets(rows, [=](Index i) {
          store(sum + i, multiply_add(load(entry + i), load(residual + i), load(sum + i)));
        });
      }
    }
    assign_product(residuals.block(b), view(whitened_), transposed(view(factor_)), rows, d, d);
  }
}

void Gaps::scaled_whiteners(Index b, Index o, const double* scale, Out out) const {
  const In all = whiteners_.block(b);
  const Index d = factor_.rows();
  scale_rows(out, {all.column(o), all.stride * d}, scale, whiteners_.block_rows(), d);
}

Matrix Gaps::projection(Index row) const {
  Matrix own(factor_.rows(), factor_.rows());
  const In kept = whiteners_.row(row);
  for (Index k = 0; k < own.size(); ++k) own.data()[k] = *kept.column(k);
  return own.lazyProduct(factor_);
}

Columns count_gaps(const Table& table) {
  Columns counts(table.has_gaps ? table.rows() : 0, 1);
  for (Index i = 0; i < counts.rows(); ++i) {
    for (Index o = 0; o < table.outputs.columns(); ++o) {
      counts(i, 0) += std::isnan(table.outputs(i, o));
    }
  }
  return counts;
}

}  // namespace mlpselect
