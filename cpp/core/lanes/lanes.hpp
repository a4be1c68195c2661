// A single-precision number for each of several independent problems. No operation mixes lanes, so
// a problem's result depends neither on its lane nor on its neighbours.
#pragma once

#include <type_traits>
#include <vector>

#include "core/linalg/simd.hpp"

namespace mlpselect::lanes {

namespace eigen = Eigen::internal;
using Packet = simd::PacketOf<float>;
constexpr int kLanes = simd::kWidthOf<float>;

struct Mask {
  Packet bits;

  bool operator[](int lane) const {
    std::uint32_t each[kLanes];
    std::memcpy(each, &bits, sizeof each);
    return each[lane] != 0;
  }
};

struct Real {
  Packet values;

  Real() = default;
  EIGEN_ALWAYS_INLINE Real(float value) : values(eigen::pset1<Packet>(value)) {}
  EIGEN_ALWAYS_INLINE static Real of(Packet packet) {
    Real real;
    real.values = packet;
    return real;
  }
  float& operator[](int lane) { return reinterpret_cast<float*>(&values)[lane]; }
  float operator[](int lane) const { return reinterpret_cast<const float*>(&values)[lane]; }
};
using Reals = std::vector<Real>;

#define MLPSELECT_BINARY(name, operation)                  \
  EIGEN_ALWAYS_INLINE Real name(Real a, Real b) {          \
    return Real::of(eigen::operation(a.values, b.values)); \
  }
MLPSELECT_BINARY(operator+, padd)
MLPSELECT_BINARY(operator-, psub)
MLPSELECT_BINARY(operator*, pmul)
MLPSELECT_BINARY(operator/, pdiv)
MLPSELECT_BINARY(min, pmin)
MLPSELECT_BINARY(max, pmax)
#undef MLPSELECT_BINARY

EIGEN_ALWAYS_INLINE Real sqrt(Real a) { return Real::of(eigen::psqrt(a.values)); }
EIGEN_ALWAYS_INLINE Real log(Real a) { return Real::of(eigen::plog(a.values)); }
EIGEN_ALWAYS_INLINE Real tanh(Real a) { return Real::of(eigen::ptanh(a.values)); }

// sum += a b, and sum -= a b.
EIGEN_ALWAYS_INLINE void add(Real& sum, Real a, Real b) {
  sum.values = eigen::pmadd(a.values, b.values, sum.values);
}
EIGEN_ALWAYS_INLINE void take(Real& sum, Real a, Real b) {
  sum.values = eigen::pnmadd(a.values, b.values, sum.values);
}

// False where either is NaN.
EIGEN_ALWAYS_INLINE Mask operator<(Real a, Real b) { return {eigen::pcmp_lt(a.values, b.values)}; }
EIGEN_ALWAYS_INLINE Mask operator>(Real a, Real b) { return b < a; }
EIGEN_ALWAYS_INLINE Mask operator&(Mask a, Mask b) { return {eigen::pand(a.bits, b.bits)}; }
EIGEN_ALWAYS_INLINE Real choose(Mask where, Real yes, Real no) {
  return Real::of(eigen::pselect(where.bits, yes.values, no.values));
}

// Kernels keep this many sums going at once, which hides the latency of each.
constexpr int kChains = 4;
constexpr Index whole_chains(Index count) { return (count + kChains - 1) / kChains * kChains; }

// `count` is a multiple of kChains.
inline Real dot(const Real* a, const Real* b, Index count) {
  Real sums[kChains] = {0, 0, 0, 0};
  for (Index i = 0; i < count; i += kChains) {
    MLPSELECT_UNROLL for (int c = 0; c < kChains; ++c) add(sums[c], a[i + c], b[i + c]);
  }
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

// work(size, first) over `count` things, with the size as a constant of at most kMost.
template <int kMost, class Work>
EIGEN_ALWAYS_INLINE void in_tiles(Index count, const Work& work, Index first = 0) {
  for (; first + kMost <= count; first += kMost) work(std::integral_constant<int, kMost>(), first);
  if constexpr (kMost > 1) {
    if (first < count) in_tiles<kMost - 1>(count, work, first);
  }
}

}  // namespace mlpselect::lanes
