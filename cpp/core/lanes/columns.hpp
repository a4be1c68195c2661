// Rows in blocks that stay in the cache, and the products of their columns.
#pragma once

#include "core/lanes/lanes.hpp"

namespace mlpselect::lanes {

constexpr Index kBlock = 32;  // rows
constexpr Index kStride =
    kBlock + 1;  // between columns: odd, so that they use all the cache's sets

// With 32 registers, or with 16.
#if defined(EIGEN_VECTORIZE_AVX512) || EIGEN_ARCH_ARM64
constexpr int kUnitsAtOnce = 4, kTileHeight = 6, kTileWidth = 4;
#else
constexpr int kUnitsAtOnce = 2, kTileHeight = 4, kTileWidth = 3;
#endif

// finish(j, i, start(j) + the sum over a of weight(j, a) in[a][i]), for each unit j and row i.
// Here and below, `rows` is a multiple of kChains.
template <class Start, class Weight, class Finish>
MLPSELECT_KERNEL void weighted_sums(const Real* in, Index inputs, Index units, Index rows,
                                    Start start, Weight weight, Finish finish) {
  in_tiles<kUnitsAtOnce>(units, [&](auto size, Index first) {
    constexpr int kUnits = size;
    for (Index i = 0; i < rows; i += kChains) {
      Real sums[kUnits][kChains];
      MLPSELECT_UNROLL for (int j = 0; j < kUnits; ++j) {
        MLPSELECT_UNROLL for (int r = 0; r < kChains; ++r) sums[j][r] = start(first + j);
      }
      for (Index a = 0; a < inputs; ++a) {
        MLPSELECT_UNROLL for (int j = 0; j < kUnits; ++j) {
          const Real factor = weight(first + j, a);
          MLPSELECT_UNROLL for (int r = 0; r < kChains; ++r)
              add(sums[j][r], factor, in[a * kStride + i + r]);
        }
      }
      MLPSELECT_UNROLL for (int j = 0; j < kUnits; ++j) {
        MLPSELECT_UNROLL for (int r = 0; r < kChains; ++r) finish(first + j, i + r, sums[j][r]);
      }
    }
  });
}

// sums[b * height + a] += the sum over the rows of first[a] second[b].
void add_cross_products(Real* sums, const Real* first, Index height, const Real* second,
                        Index width, Index rows);

// The columns of products first[a] second[b], with b running fastest. If both are the same, only
// those with b <= a. Each is summed over `terms` such sets, which lie `step` apart.
void multiply_pairs(Real* products, const Real* first, Index first_count, const Real* second,
                    Index second_count, Index rows, Index terms = 1, Index step = 0);

}  // namespace mlpselect::lanes
