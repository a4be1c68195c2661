#pragma once

#include "core/solvers/inverse_hessian.hpp"
#include "core/solvers/levenberg_marquardt.hpp"
#include "core/solvers/output_solver.hpp"

namespace mlpselect {

// BFGS from a guess at the inverse Hessian. A step costs one gradient and one solve.
class QuasiNewton {
 public:
  // From 12 to 96, whole selections took the same time to within a tenth, and chose alike.
  static constexpr Index kMostSteps = 48;
  static constexpr double kLongestStep = 0.5;
  // A step whose fall is within this share of the prediction is not in a bent valley.
  static constexpr double kStraight = 0.1;

  explicit QuasiNewton(Objective& objective);

  // Improves the evaluated `point` until the next step could not lower F by `tolerance`. Gives up
  // after many steps, or when no step along its direction lowers F.
  Progress minimise(Point& point, InverseHessian& inverse, double tolerance,
                    Index max_steps = kMostSteps);

 private:
  // Leaves the step's end in trial_. False if that is no lower.
  bool search_line(const Point& point, double slope);
  void learn_from_step(InverseHessian& inverse);

  Objective& objective_;
  OutputSolver output_solver_;
  Point trial_;
  Vector gradient_, newton_, step_, gradient_change_, newton_change_, partner_;
};

}  // namespace mlpselect
