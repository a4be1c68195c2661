// One start's climb of the evidence: damped steps on the weights, in turn with MacKay's updates
// of the precisions and the noise covariance.
#pragma once

#include "core/solvers/modes.hpp"
#include "core/solvers/quasi_newton.hpp"

namespace mlpselect {

// How hard a climb tries.
struct Pace {
  Index damped_steps, quasi_newton_steps;  // at most, in a round
  // It ends once the log evidence has not risen by `least_rise` for so many rounds.
  Index patience;
  double least_rise;
};

struct Schedule {
  Index rounds;
  Index pooled_rounds;  // at first the inputs share one precision, so that none is dropped early
  Pace pace;
};

// A round begins where the evidence was last worked out. New precisions leave the normal matrix as
// it is, and new noise mostly just scales it, so the round's first step need not build it again.
class KeptCurvature final : public Curvature {
 public:
  explicit KeptCurvature(Curvature& inner) : inner_(inner) {}

  // The next build() gives the last normal matrix times `scale`.
  void keep(double scale) { next_scale_ = scale; }

  double build(const Objective& objective, const Point& point) override;
  bool factorise(const Vector& decay, double damping) override;
  void solve(Vector& x) const override;

 private:
  Curvature& inner_;
  std::optional<double> next_scale_;
  double scale_ = 1, largest_ = 0;
};

class EvidenceFitter {
 public:
  explicit EvidenceFitter(const Problem& problem);
  EvidenceFitter(const EvidenceFitter&) = delete;

  // The updates leave out how A depends on the weights. A network larger than the rows can
  // determine therefore passes the evidence's peak and goes on to over-fit, so the round with the
  // highest evidence is the one returned.
  Mode climb(const Mode& start, Schedule schedule);

 private:
  Mode here() const;
  void move_to(const Mode& mode);
  void improve_weights(const Pace& pace);
  void evaluate_under_new_noise();
  // Factorises A at the current point, and returns the log evidence.
  double approximate_posterior();
  double log_normaliser() const;  // of a row's density, on average
  void update_precisions(const Vector& effective, bool pool_inputs);
  void update_noise(Matrix effective);

  const Network& network_;
  Objective objective_;
  Point point_;
  std::unique_ptr<Laplace> laplace_;
  KeptCurvature curvature_;
  LevenbergMarquardt minimiser_;
  InverseHessian inverse_;
  QuasiNewton quasi_newton_;
};

}  // namespace mlpselect
