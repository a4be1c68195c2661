#pragma once

#include "core/solvers/weight_set.hpp"

namespace mlpselect {

struct Progress {
  Index steps = 0;
  bool converged = false;
  bool at_rounding = false;  // not even the shortest step lowers F
};

// Damped Gauss-Newton steps: (normal matrix + decay + damping I) step = -gradient.
// The damping keeps the system positive definite when redundant units make the normal matrix
// singular, and a step counts only if F falls. Given a set, each step is the best one within it.
class LevenbergMarquardt {
 public:
  LevenbergMarquardt(Objective& objective, Curvature& curvature, const WeightSet* set = nullptr);

  // Improves the evaluated `point` until a step lowers F by less than `tolerance`.
  Progress minimise(Point& point, double tolerance, Index max_steps);

  // The damping is otherwise carried from one call to the next. Zero lets the next call choose.
  void restart(double damping) { damping_ = damping; }

 private:
  // Leaves the step's end in trial_, and returns its gain ratio: actual over predicted fall.
  double try_step(const Point& point);

  Objective& objective_;
  Curvature& curvature_;
  const WeightSet* set_;
  double damping_ = 0;
  Point trial_;
  Vector gradient_, step_, correction_;
};

}  // namespace mlpselect
