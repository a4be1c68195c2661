// Fits of one hidden layer whose weights never leave a compact set (Rynkiewicz 2006, section 2.2).
#pragma once

#include <vector>

#include "core/kernels/cholesky.hpp"
#include "core/model/normal_matrix.hpp"

namespace mlpselect {

// Every weight and bias lies in [-bound, bound], and each hidden unit's input weights, bias apart,
// have a norm of at least eta. With eta < bound, lengthening them to eta stays inside the box.
struct WeightSet {
  double bound;
  double eta;

  // Moves theta to the nearest point of the set.
  void project(const Network& network, Vector& theta) const;
};

// Levenberg-Marquardt in which each step minimises the damped quadratic model within the set.
// The problem's decay must be zero.
class BoundedMinimiser {
 public:
  BoundedMinimiser(const Problem& problem, WeightSet set);
  BoundedMinimiser(const BoundedMinimiser&) = delete;

  // Moves to the point of the set nearest to `theta`, with nothing remembered of earlier steps.
  void start_at(const Vector& theta);

  // True once a step lowers F by less than `tolerance`; false after `max_steps`. F never rises.
  bool minimise(double tolerance, Index max_steps);

  // Moves to where a few steps from `theta` lead under another noise covariance.
  void start_after_steps_under(const Matrix& covariance, const Vector& theta, Index steps);

  const Point& point() const { return point_; }

 private:
  // A step must satisfy normal . step >= least. For a unit's norm this is the plane that touches
  // the forbidden ball on the side of the current weights, so all that it allows is in the set.
  struct Constraint {
    Vector normal;
    double least;
    Vector response;  // inverse(system) normal
  };

  // Leaves the step's end in trial_, and returns its gain ratio: actual over predicted fall.
  double try_step(const Matrix& normal);
  // From the model's free minimum to its minimum within the set.
  void confine(Vector& step);
  bool add_most_violated(const Vector& step);
  bool solve_on_active(const Vector& free_step, Vector& step);

  Objective objective_;
  Point point_;
  WeightSet set_;
  NormalMatrix normal_matrix_;
  Cholesky system_;
  Point trial_;
  double damping_ = 0;
  Vector gradient_, step_, bent_step_;
  std::vector<Constraint> active_;
};

}  // namespace mlpselect
