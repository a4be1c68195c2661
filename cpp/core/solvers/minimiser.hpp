#pragma once

#include "core/solvers/newton_step.hpp"
#include "core/solvers/quasi_newton.hpp"

namespace mlpselect {

// One thread's means of fitting one problem. Levenberg-Marquardt makes the large moves. Near a
// minimum it crawls, because it ignores the residuals' curvature, so quasi-Newton steps finish.
// Those know no constraints, so within a set of weights the damped steps go all the way.
class Minimiser {
 public:
  explicit Minimiser(const Problem& problem, const WeightSet* set = nullptr);
  Minimiser(const Minimiser&) = delete;

  static constexpr Index kMaxSteps = 2000;
  static constexpr double kWarmDamping = 0.1;  // for a start that is already near a minimum

  const Objective& objective() const { return objective_; }
  const Point& point() const { return point_; }

  // From the next start on, all rows count except these.
  void hold_out(const Index* rows, Index count) { objective_.hold_out(rows, count); }

  // Moves to `theta`, or the nearest point of the set, with nothing remembered of earlier steps.
  void start_at(const Vector& theta, double damping = 0);
  // Moves to where a few steps from `theta` lead under another noise covariance.
  void start_after_steps_under(const Matrix& covariance, const Vector& theta, Index steps);

  // Stops at the problem's tolerance or a looser one, or after about `max_steps` damped steps.
  Progress minimise(Index max_steps = kMaxSteps, double tolerance = 0);

  // That step, then quasi-Newton steps from its Hessian, and minimise() if they give up.
  // All stop at the problem's tolerance or a looser one.
  Progress minimise_after(NewtonStep& newton, double tolerance = 0);

 private:
  void take_as_much_as_helps(const NewtonStep& newton);

  const WeightSet* set_;
  Objective objective_;
  Point point_;
  WeightSpace curvature_;
  InverseHessian inverse_;
  OutputSolver output_solver_;
  LevenbergMarquardt levenberg_marquardt_;
  QuasiNewton quasi_newton_;
};

}  // namespace mlpselect
