#include "core/lanes/columns.hpp"

namespace mlpselect::lanes {
namespace {

template <int kHeight, int kWidth>
EIGEN_ALWAYS_INLINE void add_tile(Real* sums, Index height, const Real* first, const Real* second,
                                  Index rows) {
  Real own[kWidth][kHeight];
  MLPSELECT_UNROLL for (int b = 0; b < kWidth; ++b) {
    MLPSELECT_UNROLL for (int a = 0; a < kHeight; ++a) own[b][a] = sums[b * height + a];
  }
  for (Index i = 0; i < rows; ++i) {
    Real factors[kWidth];
    MLPSELECT_UNROLL for (int b = 0; b < kWidth; ++b) factors[b] = second[b * kStride + i];
    MLPSELECT_UNROLL for (int a = 0; a < kHeight; ++a) {
      const Real value = first[a * kStride + i];
      MLPSELECT_UNROLL for (int b = 0; b < kWidth; ++b) add(own[b][a], value, factors[b]);
    }
  }
  MLPSELECT_UNROLL for (int b = 0; b < kWidth; ++b) {
    MLPSELECT_UNROLL for (int a = 0; a < kHeight; ++a) sums[b * height + a] = own[b][a];
  }
}

}  // namespace

MLPSELECT_KERNEL void add_cross_products(Real* sums, const Real* first, Index height,
                                         const Real* second, Index width, Index rows) {
  in_tiles<kTileHeight>(height, [&](auto tall, Index a) {
    in_tiles<kTileWidth>(width, [&](auto wide, Index b) {
      add_tile<decltype(tall)::value, decltype(wide)::value>(
          sums + b * height + a, height, first + a * kStride, second + b * kStride, rows);
    });
  });
}

MLPSELECT_KERNEL void multiply_pairs(Real* products, const Real* first, Index first_count,
                                     const Real* second, Index second_count, Index rows,
                                     Index terms, Index step) {
  for (Index a = 0; a < first_count; ++a) {
    for (Index b = 0; b < (first == second ? a + 1 : second_count); ++b, products += kStride) {
      const Real *u = first + a * kStride, *v = second + b * kStride;
      for (Index i = 0; i < rows; i += kChains) {
        Real sums[kChains];
        MLPSELECT_UNROLL for (int r = 0; r < kChains; ++r) sums[r] = u[i + r] * v[i + r];
        for (Index t = 1; t < terms; ++t) {
          MLPSELECT_UNROLL for (int r = 0; r < kChains; ++r)
              add(sums[r], u[t * step + i + r], v[t * step + i + r]);
        }
        MLPSELECT_UNROLL for (int r = 0; r < kChains; ++r) products[i + r] = sums[r];
      }
    }
  }
}

}  // namespace mlpselect::lanes
