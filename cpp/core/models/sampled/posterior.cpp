#include "core/models/sampled/posterior.hpp"

namespace mlpselect::sampled {

Posterior::Posterior(const Layout& layout, const Prior& prior, const Data& data,
                     const Blocks& blocks)
    : likelihood_(layout, data, blocks),
      blocks_(blocks.weight_by_cells.rows()),
      gaps_(static_cast<Index>(blocks.missing.size())),
      centres_(prior.centres.cast<float>()),
      scales_(prior.scales.cast<float>()),
      spreads_(prior.gain_spreads.cast<float>()),
      gains_(spreads_.size()),
      slopes_(layout.size),
      weights_(layout.size),
      by_weights_(layout.size) {
  for (Index k = 0; k < layout.size; ++k) {
    const Index layer = prior.layer_gain[k], input = prior.input_gain[k];
    if (runs_.empty() || runs_.back().layer_gain != layer || runs_.back().input_gain != input)
      runs_.push_back({k, 0, layer, input});
    ++runs_.back().size;
  }
}

const Floats& Posterior::weights_at(const Floats& theta) {
  gains_ = (spreads_ * theta.segment(weights_.size(), gains_.size())).exp();
  for (const Run& run : runs_)
    slopes_.segment(run.first, run.size) = gains_[run.layer_gain] * gains_[run.input_gain];
  slopes_ *= scales_;
  return weights_ = centres_ + slopes_ * theta.head(weights_.size());
}

double Posterior::evaluate(const Floats& theta, Floats& gradient) {
  const Index count = weights_.size();
  const double value =
      likelihood_.evaluate(blocks_, weights_at(theta).data(), theta.data() + model_size(),
                           by_weights_.data(), gradient.data() + model_size());
  gradient.head(count) = by_weights_ * slopes_;
  by_weights_ = gradient.head(count) * theta.head(count);
  auto by_gains = gradient.segment(count, gains_.size());
  by_gains = 0;
  for (const Run& run : runs_) {
    const float by_log_gain = by_weights_.segment(run.first, run.size).sum();
    by_gains[run.layer_gain] += by_log_gain;
    by_gains[run.input_gain] += by_log_gain;
  }
  by_gains *= spreads_;
  gradient -= theta;
  return value - theta.square().sum() / 2;
}

}  // namespace mlpselect::sampled
