// One start's climb of the evidence: damped steps on the weights, in turn with MacKay's updates
// of the precisions and the noise covariance.
#pragma once

#include "core/engines/modes.hpp"
#include "core/solvers/levenberg_marquardt.hpp"

namespace mlpselect {

struct Schedule {
  Index rounds;
  Index pooled_rounds;  // at first the inputs share one precision, so that none is dropped early
};

class EvidenceFitter {
 public:
  explicit EvidenceFitter(const Problem& problem);
  EvidenceFitter(const EvidenceFitter&) = delete;

  // The updates leave out how A depends on the weights. A network larger than the rows can
  // determine therefore passes the evidence's peak and goes on to over-fit, so the round with the
  // highest evidence is the one returned.
  Mode climb(const Mode& start, Schedule schedule);

  // From the mode that climb() returned.
  Prediction predict(const Matrix& inputs) const {
    return mlpselect::predict(objective_, point_, inputs);
  }

 private:
  Mode here() const;
  void move_to(const Mode& mode);
  // Factorises A at the current point, and returns the log evidence.
  double approximate_posterior();
  double log_normaliser() const;  // of a row's density, on average
  void update_precisions(const Vector& effective, bool pool_inputs);
  void update_noise(Matrix effective);

  const Network& network_;
  Objective objective_;
  Point point_;
  std::unique_ptr<Laplace> laplace_;
  LevenbergMarquardt minimiser_;
};

}  // namespace mlpselect
