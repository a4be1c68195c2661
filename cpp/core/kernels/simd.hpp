// The widest packet of doubles that this build can use. Only this file knows instruction sets.
#pragma once

#include <cstdint>
#include <cstring>

#include "core/base/types.hpp"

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

inline Packet load(const double* from) { return eigen::ploadu<Packet>(from); }
inline void store(double* to, Packet value) { eigen::pstoreu(to, value); }
inline Packet broadcast(double value) { return eigen::pset1<Packet>(value); }
inline Packet add(Packet a, Packet b) { return eigen::padd(a, b); }
inline Packet subtract(Packet a, Packet b) { return eigen::psub(a, b); }
inline Packet multiply(Packet a, Packet b) { return eigen::pmul(a, b); }
inline Packet divide(Packet a, Packet b) { return eigen::pdiv(a, b); }
inline Packet multiply_add(Packet a, Packet b, Packet c) { return eigen::pmadd(a, b, c); }
inline Packet multiply_subtract(Packet a, Packet b, Packet from) {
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

inline double sum(Packet value) { return eigen::predux(value); }

// step(i) for each packet of `rows`, a whole number of runs.
template <class Step>
EIGEN_ALWAYS_INLINE void for_packets(Index rows, const Step& step) {
  for (Index run = 0; run < rows; run += kRun) {
    MLPSELECT_UNROLL for (Index i = 0; i < kRun; i += kWidth) step(run + i);
  }
}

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

// Tiles are as large as the register file allows: 32 registers with AVX-512, otherwise 16.
constexpr int kProductPackets = kWidth >= 4 ? 3 : 2;
constexpr int kProductColumns = kWidth == 8 ? 8 : 4;
constexpr int kCrossColumns = kWidth == 8 ? 6 : kWidth == 4 ? 3 : 2;

}  // namespace mlpselect::simd
