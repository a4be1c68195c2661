// The widest packets that this build can use. Only this file knows instruction sets.
#pragma once

#include <cstdint>
#include <cstring>

#include "core/linalg/kernels.hpp"

#if defined(__GNUC__)
#define MLPSELECT_UNROLL _Pragma("GCC unroll 8")
// A kernel is one function, with all its tiles inside.
#define MLPSELECT_KERNEL __attribute__((noinline, flatten))
#else
#define MLPSELECT_UNROLL
#define MLPSELECT_KERNEL
#endif

namespace mlpselect::simd {

namespace eigen = Eigen::internal;
using Packet = eigen::packet_traits<double>::type;
constexpr Index kWidth = eigen::packet_traits<double>::size;

// Single precision has the same operations, on twice as many values.
template <class Scalar>
using PacketOf = typename eigen::packet_traits<Scalar>::type;
template <class Scalar>
constexpr Index kWidthOf = eigen::packet_traits<Scalar>::size;

template <class Scalar>
PacketOf<Scalar> load(const Scalar* from) {
  return eigen::ploadu<PacketOf<Scalar>>(from);
}
template <class Scalar>
void store(Scalar* to, PacketOf<Scalar> value) {
  eigen::pstoreu(to, value);
}
template <class Scalar>
PacketOf<Scalar> broadcast_as(Scalar value) {
  return eigen::pset1<PacketOf<Scalar>>(value);
}
inline Packet broadcast(double value) { return broadcast_as(value); }
template <class P>
P add(P a, P b) {
  return eigen::padd(a, b);
}
template <class P>
P subtract(P a, P b) {
  return eigen::psub(a, b);
}
template <class P>
P multiply(P a, P b) {
  return eigen::pmul(a, b);
}
template <class P>
P divide(P a, P b) {
  return eigen::pdiv(a, b);
}
template <class P>
P multiply_add(P a, P b, P c) {
  return eigen::pmadd(a, b, c);
}
template <class P>
P multiply_subtract(P a, P b, P from) {
  return eigen::pnmadd(a, b, from);
}
// NaN stays NaN.
inline Packet clamp(Packet value, Packet low, Packet high) {
  return eigen::pmin(eigen::pmax(value, low), high);
}

// 2^(n - 1023), with n the lowest 11 bits of `value`.
inline Packet low_bits_as_exponent(Packet value) {
#if defined(EIGEN_VECTORIZE_AVX512)
  return _mm512_castsi512_pd(_mm512_slli_epi64(_mm512_castpd_si512(value), 52));
#elif defined(EIGEN_VECTORIZE_AVX2)
  return _mm256_castsi256_pd(_mm256_slli_epi64(_mm256_castpd_si256(value), 52));
#else
  std::uint64_t bits[kWidth];
  std::memcpy(bits, &value, sizeof bits);
  for (std::uint64_t& lane : bits) lane <<= 52;
  std::memcpy(&value, bits, sizeof bits);
  return value;
#endif
}

template <class P>
double sum(P value) {
  return eigen::predux(value);
}

// step(i) for each packet of `rows`, a whole number of cache lines.
template <class Scalar = double, class Step>
EIGEN_ALWAYS_INLINE void for_packets(Index rows, const Step& step) {
  for (Index run = 0; run < rows; run += kLine<Scalar>) {
    MLPSELECT_UNROLL for (Index i = 0; i < kLine<Scalar>; i += kWidthOf<Scalar>) step(run + i);
  }
}

// While it lives, results too small for their format are zero. Single precision meets them wherever
// a unit is saturated or switched off, and x86 takes a hundred times as long over each.
class FlushedUnderflow {
#if defined(EIGEN_VECTORIZE_SSE2)
 public:
  FlushedUnderflow() { _mm_setcsr(before_ | _MM_FLUSH_ZERO_ON); }
  ~FlushedUnderflow() { _mm_setcsr(before_); }

 private:
  unsigned before_ = _mm_getcsr();
#endif
};

// to[i] += sum(values[i]) for four packets, sharing the shuffles among them.
inline void add_four_sums(double* to, const Packet* values) {
#if defined(EIGEN_VECTORIZE_AVX)
#if defined(EIGEN_VECTORIZE_AVX512)
  const auto half = [](Packet v) {
    return _mm256_add_pd(_mm512_castpd512_pd256(v), _mm512_extractf64x4_pd(v, 1));
  };
#else
  const auto half = [](Packet v) { return v; };
#endif
  const auto pair = [](__m256d a, __m256d b) {
    return _mm256_add_pd(_mm256_unpacklo_pd(a, b), _mm256_unpackhi_pd(a, b));
  };
  const __m256d first = pair(half(values[0]), half(values[1]));
  const __m256d second = pair(half(values[2]), half(values[3]));
  const __m256d sums = _mm256_add_pd(_mm256_permute2f128_pd(first, second, 0x21),
                                     _mm256_blend_pd(first, second, 0xC));
  _mm256_storeu_pd(to, _mm256_add_pd(_mm256_loadu_pd(to), sums));
#else
  for (int i = 0; i < 4; ++i) to[i] += sum(values[i]);
#endif
}

inline void add_four_sums(double* to, const PacketOf<float>* values) {
#if defined(EIGEN_VECTORIZE_AVX512)
  const auto pair = [](__m512 a, __m512 b) {
    return _mm512_add_ps(_mm512_unpacklo_ps(a, b), _mm512_unpackhi_ps(a, b));
  };
  const __m512 first = pair(values[0], values[1]), second = pair(values[2], values[3]);
  const __m512 quarters =
      _mm512_add_ps(_mm512_shuffle_ps(first, second, 0x44), _mm512_shuffle_ps(first, second, 0xEE));
  const __m256 halves =
      _mm256_add_ps(_mm512_castps512_ps256(quarters), _mm512_extractf32x8_ps(quarters, 1));
#elif defined(EIGEN_VECTORIZE_AVX)
  const auto pair = [](__m256 a, __m256 b) {
    return _mm256_add_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
  };
  const __m256 first = pair(values[0], values[1]), second = pair(values[2], values[3]);
  const __m256 halves =
      _mm256_add_ps(_mm256_shuffle_ps(first, second, 0x44), _mm256_shuffle_ps(first, second, 0xEE));
#endif
#if defined(EIGEN_VECTORIZE_AVX)
  const __m128 sums = _mm_add_ps(_mm256_castps256_ps128(halves), _mm256_extractf128_ps(halves, 1));
  _mm256_storeu_pd(to, _mm256_add_pd(_mm256_loadu_pd(to), _mm256_cvtps_pd(sums)));
#else
  for (int i = 0; i < 4; ++i) to[i] += sum(values[i]);
#endif
}

// Tiles are as large as the register file allows: 32 registers with AVX-512, otherwise 16.
constexpr int kProductPackets = kWidth >= 4 ? 3 : 2;
constexpr int kProductColumns = kWidth == 8 ? 8 : 4;
constexpr int kCrossColumns = kWidth == 8 ? 6 : kWidth == 4 ? 3 : 2;

}  // namespace mlpselect::simd
