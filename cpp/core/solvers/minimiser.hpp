#pragma once

#include "core/solvers/quasi_newton.hpp"

namespace mlpselect {

// One thread's means of fitting one problem. Levenberg-Marquardt makes the large moves. Near a
// minimum it crawls, because it ignores the residuals' curvature, so quasi-Newton steps finish.
class Minimiser {
 public:
  explicit Minimiser(const Problem& problem);
  Minimiser(const Minimiser&) = delete;

  // Moves to `theta`, with nothing remembered of earlier steps.
  void start_at(const Vector& theta);

  // Stops at the problem's tolerance or a looser one, or after about `max_steps` damped steps.
  Progress minimise(Index max_steps = kMaxSteps, double tolerance = 0);

  // Quasi-Newton steps from wherever quasi_newton was started, and minimise() if they give up.
  Progress refine();

  static constexpr Index kMaxSteps = 2000;
  static constexpr double kWarmDamping = 0.1;  // for a start that is already near a minimum

  Objective objective;
  Point point;
  WeightSpace curvature;
  OutputSolver output_solver;
  LevenbergMarquardt levenberg_marquardt;
  QuasiNewton quasi_newton;
};

}  // namespace mlpselect
