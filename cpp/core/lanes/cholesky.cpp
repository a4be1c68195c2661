#include "core/lanes/cholesky.hpp"

namespace mlpselect::lanes {
namespace {

// Of each diagonal entry: about what single precision loses in forming the matrix.
constexpr float kRounding = 1e-6f;

}  // namespace

#define MLPSELECT_EACH(i) MLPSELECT_UNROLL for (int i = 0; i < kChains; ++i)

MLPSELECT_KERNEL void Cholesky::factorise(Real shift) {
  Real *const entries = entries_.data(), *const pivots = pivots_.data();
  for (Index top = 0, size = size_; top < size; top += kChains) {
    Real* const strip = entries + place(top, 0);
    for (Index left = 0; left <= top; left += kChains) {
      const Real* const above = entries + place(left, 0);
      Real *const tile = strip + left * kChains, rest[kChains][kChains];  // by column
      MLPSELECT_EACH(c) MLPSELECT_EACH(r) rest[c][r] = tile[c * kChains + r];
      for (Index k = 0; k < left * kChains; k += kChains) {
        MLPSELECT_EACH(c) MLPSELECT_EACH(r) take(rest[c][r], strip[k + r], above[k + c]);
      }
      MLPSELECT_EACH(c) {
        if (left == top) {
          // Where rounding has left nothing of a pivot, that weight is taken to stand alone.
          const Real entry = tile[c * kChains + c], added = shift + kRounding * entry;
          const Real pivot = rest[c][c] + added;
          pivots[top + c] = 1 / sqrt(choose(pivot > 0.5f * added, pivot, entry + added));
        }
        MLPSELECT_EACH(r) tile[c * kChains + r] = rest[c][r] = rest[c][r] * pivots[left + c];
        MLPSELECT_EACH(later) {
          if (later <= c) continue;
          const Real factor = above[(left + c) * kChains + later];
          MLPSELECT_EACH(r) take(rest[later][r], rest[c][r], factor);
        }
      }
    }
  }
}

MLPSELECT_KERNEL void Cholesky::solve(Real* vector) const {
  const Real *const entries = entries_.data(), *const pivots = pivots_.data();
  const Index size = size_;
  Real own[kChains];
  for (Index top = 0; top < size; top += kChains) {
    const Real* column = entries + place(top, 0);
    MLPSELECT_EACH(r) own[r] = vector[top + r];
    for (Index k = 0; k < top; ++k, column += kChains) {
      MLPSELECT_EACH(r) take(own[r], column[r], vector[k]);
    }
    MLPSELECT_EACH(c) {
      vector[top + c] = own[c] = own[c] * pivots[top + c];
      MLPSELECT_EACH(r) if (r > c) take(own[r], column[c * kChains + r], own[c]);
    }
  }
  for (Index top = size - kChains; top >= 0; top -= kChains) {
    const Real *column = entries + place(top, 0), *const corner = column + top * kChains;
    MLPSELECT_EACH(from_the_end) {
      const int c = kChains - 1 - from_the_end;
      own[c] = vector[top + c];
      MLPSELECT_EACH(r) if (r > c) take(own[c], corner[c * kChains + r], own[r]);
      vector[top + c] = own[c] = own[c] * pivots[top + c];
    }
    for (Index k = 0; k < top; ++k, column += kChains) {
      Real rest = vector[k];
      MLPSELECT_EACH(r) take(rest, column[r], own[r]);
      vector[k] = rest;
    }
  }
}

#undef MLPSELECT_EACH

}  // namespace mlpselect::lanes
