// The posterior of a sampled network, over parameters whose prior is standard normal.
#pragma once

#include "core/models/sampled/likelihood.hpp"
#include "core/models/sampled/sampler.hpp"

namespace mlpselect::sampled {

// Weight k is centres[k] + scales[k] * theta[k] * gain[layer_gain[k]] * gain[input_gain[k]],
// where gain[i] = exp(gain_spreads[i] * theta[weights + i]). The missing cells come after those.
struct Prior {
  Vector centres, scales;
  IndexVector layer_gain, input_gain;
  Vector gain_spreads;
};

class Posterior : public Density {
 public:
  Posterior(const Layout& layout, const Prior& prior, const Data& data, const Blocks& blocks);

  // Without the missing cells, and with them.
  Index model_size() const { return weights_.size() + gains_.size(); }
  Index size() const { return model_size() + gaps_; }

  // Only the rows of the first `count` blocks are seen from now on.
  void use_blocks(Index count) { blocks_ = count; }

  double evaluate(const Floats& theta, Floats& gradient) override;
  const Floats& weights_at(const Floats& theta);

 private:
  // The weights that share both gains, within a run of whole packets.
  struct Group {
    Index layer_gain, input_gain, first;
    Floats scales;  // zero for the run's other weights
  };

  Likelihood likelihood_;
  Index blocks_, gaps_;
  std::vector<Group> groups_;
  Floats centres_, spreads_;
  Floats gains_, weights_;
  Floats slopes_, by_scales_;  // of each weight, padded to whole packets
  Eigen::ArrayXd by_weights_;
};

}  // namespace mlpselect::sampled
