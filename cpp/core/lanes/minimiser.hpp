#pragma once

#include "core/lanes/objective.hpp"
#include "core/solvers/modes.hpp"

namespace mlpselect::lanes {

// Levenberg-Marquardt in every lane at once. Nothing branches on the data, so all lanes go through
// the same cycle: one damped Gauss-Newton matrix, its step, and L-BFGS steps that start from it.
class Minimiser {
 public:
  Minimiser(const Network& network, Index most_rows);

  // Without a `damping`, that is set by the first matrix.
  void start(int lane, const Problem& problem, const Vector& theta, const Matrix& leaning,
             double damping);

  struct Cycle {
    Real value;     // F at its end
    Real fall;      // of F
    Real promised;  // the fall that its damped step predicted
  };
  Cycle cycle();

  Mode mode(int lane) const;

 private:
  // Sets direction_ from the first `known` pairs.
  void find_direction(Index known);
  Real* step(Index k) { return &pairs_[2 * k * size_]; }
  Real* change(Index k) { return step(k) + size_; }

  const Index weights_, outputs_, size_;
  Objective objective_;
  Cholesky factor_;
  Real value_ = 0, damping_ = 0;
  Reals theta_, gradient_, covariance_, trial_, trial_gradient_, direction_;
  Reals pairs_;  // each step of this cycle, and the gradient's change along it
  Reals inverse_curvatures_, shares_;
};

}  // namespace mlpselect::lanes
