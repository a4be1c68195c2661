// One Newton step from the fit of all rows towards the fit without some of them. It touches only
// those rows, so it costs the same on any length of table. For the linear model under Gaussian
// noise and without decay, its residuals and covariance are exact.
#pragma once

#include <optional>

#include "core/network/noise_response.hpp"
#include "core/solvers/inverse_hessian.hpp"

namespace mlpselect {

// What all folds start from.
struct FullFit {
  FullFit(const Problem& problem, const Vector& theta);

  Point point;
  double total_weight;
  std::optional<NoiseResponse> response;
  Cholesky hessian;
  bool has_hessian;
};

class NewtonStep {
 public:
  NewtonStep(const Problem& problem, const FullFit& full);

  void leave_out(const Index* rows, Index count);

  const Point& origin() const { return full_.point; }
  InverseHessian& inverse_hessian() { return inverse_; }  // of the remaining rows
  const Vector& step() const { return step_; }
  double value_before() const { return value_before_; }  // the remaining rows' F at the full fit
  double fall() const { return fall_; }                  // that the step is predicted to bring

  // Whether the rows' leverage and the fall of F, the noise's included, are below these.
  bool is_within(double leverage, double fall) const {
    return leverage_ < leverage && fall_ + noise_fall_ < fall;
  }

  // After the step, with the network linearised.
  Vector residual(Index row);
  Matrix covariance();

 private:
  // Sets jacobian_ to the row's, whitened: weights x outputs.
  void differentiate(Index row);

  const Problem& problem_;
  const FullFit& full_;
  InverseHessian inverse_;
  std::vector<Index> rows_;
  Index differentiated_ = -1;
  Matrix jacobian_, noise_gradient_, noise_step_;
  Vector direction_, theta_gradient_, step_;
  double value_before_ = 0, fall_ = 0, noise_fall_ = 0, leverage_ = 0;
};

}  // namespace mlpselect
