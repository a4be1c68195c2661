#include "core/models/sampled/kernels.hpp"

namespace mlpselect::sampled {
namespace {

// A tile's sums take three quarters of the registers, and leave the rest for their factors.
constexpr int kTall = 3, kWide = simd::kProductColumns;

// tile(size, first) over 0 ... count - 1: whole tiles of kSize, then one smaller.
template <int kSize, class Tile>
EIGEN_ALWAYS_INLINE void for_tiles(Index count, const Tile& tile, Index first = 0) {
  for (; first + kSize <= count; first += kSize) tile(std::integral_constant<int, kSize>{}, first);
  if constexpr (kSize > 1) for_tiles<kSize - 1>(count, tile, first);
}

template <Ending kEnding, int kPacks, int kUnits>
void product_tile(const float* from, Index sources, Strided weights, float* to) {
  Lanes sums[kUnits][kPacks];
  MLPSELECT_UNROLL for (int j = 0; j < kUnits; ++j) {
    MLPSELECT_UNROLL for (int r = 0; r < kPacks; ++r) {
      sums[j][r] =
          kEnding == Ending::kAdd ? Lanes::at(to + j * kStride + r * kLanes) : Lanes::of(0);
    }
  }
  for (Index i = 0; i < sources; ++i, from += kStride, weights.data += weights.by_source) {
    Lanes values[kPacks];
    MLPSELECT_UNROLL for (int r = 0; r < kPacks; ++r) values[r] = Lanes::at(from + r * kLanes);
    MLPSELECT_UNROLL for (int j = 0; j < kUnits; ++j) {
      const Lanes weight = Lanes::of(weights.data[j * weights.by_unit]);
      MLPSELECT_UNROLL for (int r = 0; r < kPacks; ++r) sums[j][r].add_product(values[r], weight);
    }
  }
  MLPSELECT_UNROLL for (int j = 0; j < kUnits; ++j) {
    MLPSELECT_UNROLL for (int r = 0; r < kPacks; ++r) {
      float* place = to + j * kStride + r * kLanes;
      if constexpr (kEnding == Ending::kThroughTanh) {
        const Lanes unit = Lanes::at(place);
        sums[j][r] = sums[j][r] - sums[j][r] * (unit * unit);
      }
      sums[j][r].store(place);
    }
  }
}

}  // namespace

template <Ending kEnding>
MLPSELECT_KERNEL void multiply(const float* from, Index sources, Strided weights, float* to,
                               Index units, Index rows) {
  for_tiles<kWide>(units, [&](auto wide, Index j) {
    const Strided own{weights.data + j * weights.by_unit, weights.by_source, weights.by_unit};
    for_tiles<kTall>(rows / kLanes, [&](auto tall, Index r) {
      product_tile<kEnding, decltype(tall)::value, decltype(wide)::value>(
          from + r * kLanes, sources, own, to + j * kStride + r * kLanes);
    });
  });
}

template void multiply<Ending::kReplace>(const float*, Index, Strided, float*, Index, Index);
template void multiply<Ending::kAdd>(const float*, Index, Strided, float*, Index, Index);
template void multiply<Ending::kThroughTanh>(const float*, Index, Strided, float*, Index, Index);

MLPSELECT_KERNEL void apply_tanh(float* values, Index units, Index rows) {
  for (Index j = 0; j < units; ++j, values += kStride) {
    for (Index r = 0; r < rows; r += kLanes) Lanes::at(values + r).tanh().store(values + r);
  }
}

}  // namespace mlpselect::sampled
