// F under Gaussian noise, for networks of one shape. Each lane has its own rows and weights, so
// folds, their components and whole other tables can lie side by side.
#pragma once

#include <array>

#include "core/lanes/cholesky.hpp"
#include "core/lanes/columns.hpp"
#include "core/network/objective.hpp"

namespace mlpselect::lanes {

class Objective {
 public:
  Objective(const Network& network, Index most_rows);

  // Gives a lane its problem. If `leaning` has rows, it is the noise covariance, and else that is
  // estimated from the residuals.
  void load(int lane, const Problem& problem, const Matrix& leaning);

  // Returns F, and sets the gradient. Both vectors are padded to a multiple of kChains.
  Real evaluate(const Real* theta, Real* gradient);

  // The Gauss-Newton matrix, without the decay, at the weights that were last evaluated.
  void normal_matrix(const Real* theta, Cholesky& matrix);

  Real decay() const { return decay_; }
  const Reals& covariance() const { return covariance_; }  // of the noise, as last evaluated

 private:
  // A block's columns: the inputs and a 1, each hidden layer's values and a 1, then these.
  Real* block(Index first_row) { return &blocks_[first_row / kBlock * columns_ * kStride]; }
  Real* layer_inputs(Real* block, std::size_t l) const {
    return block + (l ? layers_[0].fan_in + layers_[l - 1].first_value : 0) * kStride;
  }
  Real* residuals(Real* block) const { return block + (columns_ - 2 * outputs_ - 1) * kStride; }
  Real* observed(Real* block) const { return block + (columns_ - outputs_ - 1) * kStride; }
  Real* root_weights(Real* block) const { return block + (columns_ - 1) * kStride; }

  void forward(const Real* theta, Real* block, Index rows) const;
  // From the output layer's deltas, those of the hidden units.
  void backward(const Real* theta, Real* block, Real* deltas, Index rows) const;
  Real fit_noise();
  void gather_normal_sums(const Real* theta, Real* block, Index rows);

  const std::vector<Layer> layers_;
  const bool is_tanh_;
  const Index outputs_, units_, weights_, columns_;
  Index rows_ = 0;  // of the longest table in a lane, padded
  std::array<const Table*, kLanes> tables_{};
  Real total_weight_ = 0, decay_ = 0, leans_ = 0;
  Reals blocks_, deltas_, input_pairs_, unit_pairs_, normal_sums_;
  Reals leaning_, scatter_, covariance_, factor_, whitener_, precision_;  // outputs x outputs
};

}  // namespace mlpselect::lanes
