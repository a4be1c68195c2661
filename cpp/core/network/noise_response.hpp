// How an estimated noise covariance follows the weights, to first order.
//
// In whitened units, write the precision as I + X. The misfit is then a function of theta and the
// symmetric matrix X, with the second derivatives C (by both) and K (by X twice). A gradient G
// by X moves it by -inverse(K) G, and holding X at its best takes C' inverse(K) C off the Hessian.
#pragma once

#include "core/network/objective.hpp"

namespace mlpselect {

// A row with whitened residual e and r = |e|^2 adds rho(r) to the misfit.
struct RowLoss {
  RowLoss(const NoiseLaw& law, Index outputs, double r);

  double value;  // rho
  double slope;  // 2 rho': 1 under Gaussian noise
  double bend;   // -2 rho'': 0 under Gaussian noise
};

class NoiseResponse {
 public:
  NoiseResponse(Objective& objective, const Point& point);

  // inverse(K) G, in place. Zero if the covariance is known.
  void solve(Matrix& g) const;
  // gradient += C' X.
  void add_to_theta_gradient(const Matrix& x, Vector& gradient) const;
  // g += C step.
  void add_to_noise_gradient(const Vector& step, Matrix& g) const;
  // hessian -= C' inverse(K) C.
  void subtract_from(Matrix& hessian) const;

  const Matrix& residuals() const { return whitened_; }  // whitened: outputs x rows
  // The mean of 2 rho' e e', which is I but for the noise floor.
  const Matrix& mean_scatter() const { return mean_scatter_; }

 private:
  void find_coupling(Objective& objective, const Point& point);

  Matrix whitened_, mean_scatter_;
  Matrix coupling_;                     // C': a column for each entry of a d x d matrix, or none
  double scale_ = 0, trace_scale_ = 0;  // inverse(K) G = scale G + trace_scale tr(G) I
};

}  // namespace mlpselect
