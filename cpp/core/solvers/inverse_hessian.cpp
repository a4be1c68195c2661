#include "core/solvers/inverse_hessian.hpp"

#include <algorithm>

#include "core/linalg/kernels.hpp"

namespace mlpselect {

void InverseHessian::add_pair(const Vector& s, const Vector& a) {
  if (columns_ == pairs_.cols()) {
    const Index more = std::max<Index>(columns_, 16);
    pairs_.conservativeResize(Eigen::NoChange, columns_ + more);
    pairs_.rightCols(more).setZero();
    overlaps_.resize(pairs_.cols());
  }
  pairs_.col(columns_++).head(s.size()) = s;
  pairs_.col(columns_++).head(a.size()) = a;
}

// Sherman and Morrison.
double InverseHessian::remove(const Vector& v, double sign) {
  apply(v, s_);
  const double leverage = sign * v.dot(s_);
  a_ = s_ * (sign / (2 * (1 - std::min(leverage, kMostLeverage))));
  add_pair(s_, a_);
  return leverage;
}

void InverseHessian::apply(const Vector& v, Vector& result) {
  const Index q = v.size(), rows = whole_runs(q);
  result = v;
  solve_(result);
  if (columns_ == 0) return;
  padded_.setZero(rows);
  padded_.head(q) = -v;
  overlaps_.head(columns_).setZero();
  add_cross_product({overlaps_.data(), 0}, view(pairs_), columns_, {padded_.data(), 0}, 1, rows);
  for (Index c = 0; c < columns_; c += 2) std::swap(overlaps_[c], overlaps_[c + 1]);
  padded_.head(q) = result;
  subtract_product({padded_.data(), 0}, view(pairs_), {overlaps_.data(), 1, 0}, rows, columns_, 1);
  result = padded_.head(q);
}

}  // namespace mlpselect
