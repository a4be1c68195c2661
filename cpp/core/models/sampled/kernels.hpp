// Single-precision products over one block of rows. Each packet holds several rows of one column.
#pragma once

#include <type_traits>

#include "core/linalg/simd.hpp"

namespace mlpselect::sampled {

using Floats = Eigen::ArrayXf;
using Pack = Eigen::internal::packet_traits<float>::type;
constexpr Index kLanes = Eigen::internal::packet_traits<float>::size;

// The distance between a block's columns: an odd number of cache lines, and whole packets.
constexpr Index kStride = 208;
// Whole tiles of any build. A layer's values and their gradients then fit the first-level cache.
constexpr Index kBlockRows = 192;

// A packet with operators, so that the likelihood reads as its formulas.
struct Lanes {
  Lanes() = default;
  Lanes(Pack pack) : pack(pack) {}
  template <class Scalar, class = std::enable_if_t<std::is_arithmetic_v<Scalar>>>
  static Lanes of(Scalar value) {
    return Eigen::internal::pset1<Pack>(static_cast<float>(value));
  }
  static Lanes at(const float* from) { return Eigen::internal::ploadu<Pack>(from); }
  void store(float* to) const { Eigen::internal::pstoreu(to, pack); }
  float sum() const { return Eigen::internal::predux(pack); }

  friend Lanes operator+(Lanes a, Lanes b) { return Eigen::internal::padd(a.pack, b.pack); }
  friend Lanes operator-(Lanes a, Lanes b) { return Eigen::internal::psub(a.pack, b.pack); }
  friend Lanes operator*(Lanes a, Lanes b) { return Eigen::internal::pmul(a.pack, b.pack); }
  friend Lanes operator/(Lanes a, Lanes b) { return Eigen::internal::pdiv(a.pack, b.pack); }
  void add_product(Lanes a, Lanes b) { pack = Eigen::internal::pmadd(a.pack, b.pack, pack); }

  Lanes exp() const { return Eigen::internal::pexp(pack); }
  Lanes log() const { return Eigen::internal::plog(pack); }
  Lanes sqrt() const { return Eigen::internal::psqrt(pack); }
  Lanes tanh() const { return Eigen::internal::ptanh(pack); }
  Lanes within(Lanes low, Lanes high) const {
    return Eigen::internal::pmin(Eigen::internal::pmax(pack, low.pack), high.pack);
  }

  Pack pack;
};

// Weight (i, j) is at data[i * by_source + j * by_unit].
struct Strided {
  const float* data;
  Index by_source, by_unit;
};

// What becomes of each sum of a product, given the value that is in its place.
enum class Ending { kReplace, kAdd, kThroughTanh };

// Column j of `to` takes the sum over i of column i of `from` times weight (i, j).
// kThroughTanh multiplies it by 1 - h^2, where h is the value that it replaces.
template <Ending kEnding>
void multiply(const float* from, Index sources, Strided weights, float* to, Index units,
              Index rows);

void apply_tanh(float* values, Index units, Index rows);

}  // namespace mlpselect::sampled
