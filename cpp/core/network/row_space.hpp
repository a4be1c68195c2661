// The Gauss-Newton system through its observations, for networks with more weights than those.
//
// Stack the whitened Jacobian J, output after output. With D the diagonal of precisions,
//
//     A = J'J + D      K = I + J inverse(D) J'      det A = det K det D
//     inverse(A) = inverse(D) - inverse(D) J' inverse(K) J inverse(D).
//
// J is never formed. Its entry for the weight from input a to unit j is z_a delta_j, so a layer
// adds (Z inverse(D) Z') * (Delta Delta') to K, entry by entry. For that, all the weights that
// leave one input or unit must have the same precision.
#pragma once

#include <vector>

#include "core/network/laplace.hpp"

namespace mlpselect {

class RowSpace final : public Laplace, private Curvature {
 public:
  explicit RowSpace(const Problem& problem);

  Curvature& curvature() override { return *this; }
  double log_determinant() const override;
  EffectiveWeights effective_weights(const Objective& objective, const Point& point) override;
  WeightCovariance covariance() const override;

 private:
  double build(const Objective& objective, const Point& point) override;
  bool factorise(const Vector& decay, double damping) override;
  void solve(Vector& x) const override;

  void invert_kernel();

  const Network& network_;
  Index rows_, size_, padded_;  // size_ = rows x outputs
  std::vector<Matrix> inputs_;  // Z of each layer, repeated for each output
  Matrix deltas_;
  Vector variances_;  // the diagonal of inverse(D)
  Matrix kernel_;     // K - I, or inverse(K) after invert_kernel()
  Cholesky factor_;
  Matrix block_deltas_, input_panel_, unit_panel_;
  mutable Matrix by_unit_;
};

}  // namespace mlpselect
