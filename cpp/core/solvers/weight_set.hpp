// A compact set for the weights of one hidden layer (Rynkiewicz 2006, section 2.2).
#pragma once

#include "core/solvers/curvature.hpp"

namespace mlpselect {

// Every weight and bias lies in [-bound, bound], and each hidden unit's input weights, bias apart,
// have a norm of at least eta. With eta < bound, lengthening them to eta stays inside the box.
struct WeightSet {
  double bound;
  double eta;

  // Moves theta to the nearest point of the set.
  void project(const Network& network, Vector& theta) const;

  // Takes `step` from a quadratic model's free minimum to its minimum within the set, where
  // A step = -gradient + u. Returns u . step, which is zero if no constraint binds.
  double confine(const Network& network, const Vector& theta, const Curvature& a,
                 Vector& step) const;
};

}  // namespace mlpselect
