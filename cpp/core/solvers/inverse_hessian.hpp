#pragma once

#include <functional>

#include "core/linalg/cholesky.hpp"

namespace mlpselect {

// M = inverse(guess) + the sum of (s a' + a s') over the pairs added since.
class InverseHessian {
 public:
  explicit InverseHessian(Index size) : pairs_(column_stride(size), 0) {}

  // `guess` solves with the Hessian, and must outlive its use here.
  template <class Guess>
  void start_from(const Guess& guess) {
    solve_ = [&guess](Vector& x) { guess.solve(x); };
    columns_ = 0;
  }
  void add_pair(const Vector& s, const Vector& a);
  Index pairs() const { return columns_ / 2; }

  // Takes sign * v v' off the Hessian, and returns the share of the curvature along v that this
  // removes: the leverage. No more than kMostLeverage is removed, so M stays positive definite
  // when one row alone was holding some direction in place.
  double remove(const Vector& v, double sign = 1);
  static constexpr double kMostLeverage = 0.8;

  // result = M v.
  void apply(const Vector& v, Vector& result);

 private:
  std::function<void(Vector&)> solve_;
  Matrix pairs_;  // s, a, s, a, ...
  Index columns_ = 0;
  Vector padded_, overlaps_, s_, a_;
};

}  // namespace mlpselect
