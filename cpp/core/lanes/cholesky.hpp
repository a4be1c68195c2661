#pragma once

#include "core/lanes/lanes.hpp"

namespace mlpselect::lanes {

// A symmetric matrix in each lane, and then its Cholesky factor in the same place.
class Cholesky {
 public:
  explicit Cholesky(Index size)
      : size_(whole_chains(size)), entries_(place(size_, 0), 0), pivots_(size_, 0) {}

  // Of the lower triangle, which is kept in strips of kChains rows, column after column.
  static constexpr Index place(Index row, Index column) {
    const Index top = row / kChains * kChains;
    return top * (top + kChains) / 2 + column * kChains + row % kChains;
  }
  Real* entries() { return entries_.data(); }
  Real& operator()(Index row, Index column) { return entries_[place(row, column)]; }

  // Of the matrix plus `shift` on its diagonal, which must be positive. It cannot fail, since a
  // second attempt for one lane would hold up all the others.
  void factorise(Real shift);

  // In place. The vector is padded with zeros to a multiple of kChains.
  void solve(Real* vector) const;

 private:
  Index size_;
  Reals entries_;
  Reals pivots_;  // their inverses
};

}  // namespace mlpselect::lanes
