// How an estimated noise covariance follows the weights, to first order.
//
// In whitened units, write the precision as I + X. The misfit is then a function of theta and the
// symmetric matrix X, with the second derivatives C (by both) and K (by X twice). A small push G
// on X moves it by -inverse(K) G, and holding X at its best takes C' inverse(K) C off the Hessian.
#pragma once

#include "core/model/objective.hpp"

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
  void yield_to(Matrix& push) const;
  // gradient += C' X.
  void add_pull_on_weights(const Matrix& x, Vector& gradient) const;
  // push += C step.
  void add_push_from(const Vector& step, Matrix& push) const;
  // hessian -= C' inverse(K) C.
  void soften(Matrix& hessian) const;

  const Matrix& residuals() const { return whitened_; }  // whitened: outputs x rows
  // The mean of 2 rho' e e', which is I but for the noise floor.
  const Matrix& mean_scatter() const { return mean_scatter_; }

 private:
  void find_coupling(Objective& objective, const Point& point);

  Matrix whitened_, mean_scatter_;
  Matrix coupling_;                      // C': a column for each entry of a d x d matrix, or none
  double give_ = 0, give_of_trace_ = 0;  // inverse(K) G = give G + give_of_trace tr(G) I
};

}  // namespace mlpselect
