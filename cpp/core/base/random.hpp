#pragma once

#include <cmath>
#include <cstdint>

#include "core/base/types.hpp"

namespace mlpselect {

// SplitMix64. The standard library's distributions differ between compilers; this does not.
class Random {
 public:
  // Each task has its own stream, so its draws do not depend on which thread runs it, or when.
  Random(std::uint64_t seed, std::uint64_t stream) : state_(seed) {
    state_ = next() + stream;
    state_ = next();
  }

  // In (0, 1).
  double uniform() { return (static_cast<double>(next() >> 12) + 0.5) * 0x1p-52; }

  double normal() {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    return radius * std::cos(2 * kPi * uniform());
  }

  // Standard normal numbers. Box and Muller's method gives two for each pair of uniform ones.
  Matrix normals(Index rows, Index columns) {
    const Index pairs = (rows * columns + 1) / 2;
    Eigen::ArrayXd radius(pairs), angle(pairs), both(2 * pairs);
    for (Index i = 0; i < pairs; ++i) radius[i] = uniform(), angle[i] = 2 * kPi * uniform();
    radius = (-2 * radius.log()).sqrt();
    both << radius * angle.cos(), radius * angle.sin();
    return Matrix::Map(both.data(), rows, columns);
  }

  // Of more than 2 degrees of freedom, by Marsaglia and Tsang's method.
  double chi_square(double freedom) {
    const double d = freedom / 2 - 1.0 / 3;
    for (;;) {
      const double x = normal(), v = std::pow(1 + x / std::sqrt(9 * d), 3);
      if (v > 0 && std::log(uniform()) < x * x / 2 + d * (1 - v + std::log(v))) return 2 * d * v;
    }
  }

  // An index with a chance in proportion to its share.
  Index choose(const Vector& shares) {
    double left = uniform() * shares.sum();
    Index i = 0;
    while (i + 1 < shares.size() && (left -= shares[i]) > 0) ++i;
    return i;
  }

  IndexVector permutation(Index count) {
    IndexVector order = first_integers(count);
    for (Index i = count - 1; i > 0; --i) std::swap(order[i], order[below(i + 1)]);
    return order;
  }

  std::ptrdiff_t below(std::ptrdiff_t count) {
    return static_cast<std::ptrdiff_t>(next() % static_cast<std::uint64_t>(count));
  }

  std::uint64_t next() {
    std::uint64_t z = (state_ += 0x9e3779b97f4a7c15);
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

 private:
  std::uint64_t state_;
};

}  // namespace mlpselect
