#include "core/models/sampled/posterior.hpp"

#include <map>

namespace mlpselect::sampled {

Posterior::Posterior(const Layout& layout, const Prior& prior, const Data& data,
                     const Blocks& blocks)
    : likelihood_(layout, data, blocks),
      blocks_(blocks.weight_by_cells.rows()),
      gaps_(static_cast<Index>(blocks.missing.size())),
      centres_(prior.centres.cast<float>()),
      spreads_(prior.gain_spreads.cast<float>()),
      gains_(spreads_.size()),
      weights_(layout.size),
      slopes_(whole_lines<float>(layout.size)),
      by_scales_(Floats::Zero(slopes_.size())),
      by_weights_(layout.size) {
  std::map<std::pair<Index, Index>, std::vector<Index>> members;
  for (Index k = 0; k < layout.size; ++k)
    members[{prior.layer_gain[k], prior.input_gain[k]}].push_back(k);
  for (const auto& [gains, own] : members) {
    const Index first = own.front() / kLanes * kLanes, end = (own.back() / kLanes + 1) * kLanes;
    groups_.push_back({gains.first, gains.second, first, Floats::Zero(end - first)});
    for (Index k : own) groups_.back().scales[k - first] = static_cast<float>(prior.scales[k]);
  }
}

const Floats& Posterior::weights_at(const Floats& theta) {
  const Index count = weights_.size();
  gains_ = (spreads_ * theta.segment(count, gains_.size())).exp();
  slopes_.setZero();
  for (const Group& group : groups_) {
    const Lanes gain = Lanes::of(gains_[group.layer_gain] * gains_[group.input_gain]);
    float* slopes = &slopes_[group.first];
    for (Index k = 0; k < group.scales.size(); k += kLanes)
      (Lanes::at(slopes + k) + gain * Lanes::at(&group.scales[k])).store(slopes + k);
  }
  return weights_ = centres_ + slopes_.head(count) * theta.head(count);
}

double Posterior::evaluate(const Floats& theta, Floats& gradient) {
  const Index count = weights_.size();
  const double value =
      likelihood_.evaluate(blocks_, weights_at(theta).data(), theta.data() + model_size(),
                           by_weights_.data(), gradient.data() + model_size());
  by_scales_.head(count) = by_weights_.cast<float>();
  gradient.head(count) = by_scales_.head(count) * slopes_.head(count);
  by_scales_.head(count) *= theta.head(count);
  auto by_gains = gradient.segment(count, gains_.size());
  by_gains = 0;
  for (const Group& group : groups_) {
    Lanes sums = Lanes::of(0);
    for (Index k = 0; k < group.scales.size(); k += kLanes)
      sums.add_product(Lanes::at(&by_scales_[group.first + k]), Lanes::at(&group.scales[k]));
    const float by_log_gain = sums.sum() * gains_[group.layer_gain] * gains_[group.input_gain];
    by_gains[group.layer_gain] += by_log_gain;
    by_gains[group.input_gain] += by_log_gain;
  }
  by_gains *= spreads_;
  gradient -= theta;
  return value - theta.square().sum() / 2;
}

}  // namespace mlpselect::sampled
