#include "core/models/sampled/likelihood.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/base/parallel.hpp"

namespace mlpselect::sampled {
namespace {

// Past this the law is Gaussian, and log(1 + q / freedom) would lose its digits.
constexpr double kMostLogFreedom = 6;

struct LogGamma {
  double value, slope;
};

// Stirling's series, less a constant. std::lgamma writes to a global, and has no derivative.
LogGamma log_gamma(double x) {
  double product = 1, slope = 0;
  for (; x < 8; ++x) product *= x, slope -= 1 / x;
  const double log = std::log(x), inverse = 1 / x, square = inverse * inverse;
  return {(x - 0.5) * log - x + inverse * (1. / 12 - square / 360) - std::log(product),
          slope + log - inverse / 2 - square * (1. / 12 - square / 120)};
}

// to[i * units + j] += the product of column i of `left` and column j of `right`. The rows are
// whole packets, which is all that the kernel needs of a cache line.
void add_cross(const float* left, Index sources, const float* right, Index units, double* to,
               Index rows) {
  add_cross_product({to, units}, View<const float>{right, kStride}, units, {left, kStride}, sources,
                    rows);
}

}  // namespace

Blocks::Blocks(const Data& data) : rows(data.x.rows()) {
  const Index count = (rows + kBlockRows - 1) / kBlockRows, p = data.x.cols(), d = data.y.cols();
  x.setZero(count * (p + 1) * kStride);
  y.setZero(count * d * kStride);
  is_seen.setZero(y.size());
  row_weights.setZero(count * kStride);
  weight_by_cells.setZero(count, d + 1);
  for (Index row = 0; row < rows; ++row) {
    const Index block = row / kBlockRows, r = row % kBlockRows;
    for (Index i = 0; i <= p; ++i)
      x[(block * (p + 1) + i) * kStride + r] = i < p ? static_cast<float>(data.x(row, i)) : 1;
    Index cells = 0;
    for (Index j = 0; j < d; ++j) {
      const Index place = (block * d + j) * kStride + r;
      if (std::isnan(data.y(row, j))) {
        missing.push_back(place);
      } else {
        y[place] = static_cast<float>(data.y(row, j));
        is_seen[place] = 1;
        ++cells;
      }
    }
    row_weights[block * kStride + r] = static_cast<float>(data.row_weights[row]);
    weight_by_cells(block, cells) += row_weights[block * kStride + r];
  }
}

Likelihood::Likelihood(const Layout& layout, const Data& data, const Blocks& blocks)
    : layout_(layout),
      data_(data),
      blocks_(blocks),
      gaps_(Floats::Zero(layout.outputs * kStride)),
      cells_(layout.outputs),
      by_coupling_(layout.tail - layout.coupling) {
  for (const Layer& layer : layout.layers)
    values_.push_back(Floats::Ones((layer.units + 1) * kStride));
}

double Likelihood::evaluate(Index blocks, const float* weights, const float* gaps,
                            double* by_weights, float* by_gaps) {
  const std::vector<Index>& missing = blocks_.missing;
  std::fill_n(by_weights, layout_.size, 0.0);
  std::fill_n(by_gaps, missing.size(), 0.f);
  std::fill(by_coupling_.begin(), by_coupling_.end(), Lanes::of(0));
  freedom_ = 2 + std::exp(std::min<double>(weights[layout_.tail], kMostLogFreedom));

  double value = 0, by_freedom = 0;
  size_t next_gap = 0;
  for (Index block = 0; block < blocks; ++block) {
    stop_if_interrupted();
    const Index filled = std::min(kBlockRows, blocks_.rows - block * kBlockRows);
    const Index rows = (filled + kLanes - 1) / kLanes * kLanes, origin = block * gaps_.size();
    const float* x = &blocks_.x[block * (layout_.inputs + 1) * kStride];
    const size_t first_gap = next_gap;
    for (; next_gap < missing.size() && missing[next_gap] < origin + gaps_.size(); ++next_gap)
      gaps_[missing[next_gap] - origin] = gaps[next_gap];
    forward(x, weights, rows);
    value += score(block, weights, rows, by_freedom);
    backward(x, weights, by_weights, rows);
    for (size_t g = first_gap; g < next_gap; ++g)
      by_gaps[g] = std::exchange(gaps_[missing[g] - origin], 0.f);
  }
  for (size_t t = 0; t < by_coupling_.size(); ++t)
    by_weights[layout_.coupling + t] = by_coupling_[t].sum();
  if (data_.has_tails) {
    value += normalisation(blocks, by_freedom);
    if (weights[layout_.tail] < kMostLogFreedom)
      by_weights[layout_.tail] = by_freedom * (freedom_ - 2);
  }
  // A step that overflowed is undone, and must leave nothing behind.
  if (!std::isfinite(value)) gaps_.setZero();
  return value;
}

void Likelihood::forward(const float* x, const float* weights, Index rows) {
  const float* from = x;
  for (size_t l = 0; l < values_.size(); ++l) {
    const Layer& layer = layout_.layers[l];
    float* to = values_[l].data();
    multiply<Ending::kReplace>(from, layer.sources + 1, {weights + layer.first, layer.units, 1}, to,
                               layer.units, rows);
    if (l + 1 < values_.size()) apply_tanh(to, layer.units, rows);
    from = to;
  }
  multiply<Ending::kAdd>(x, layout_.inputs, {weights + layout_.shortcut, layout_.outputs, 1},
                         values_.back().data(), layout_.outputs, rows);
}

// With e = (I + T) r and q the sum of e^2 over a row's m cells, the row scores
// -sum(log scale) - (freedom + m) / 2 log(1 + q / freedom), times its weight.
MLPSELECT_KERNEL double Likelihood::score(Index block, const float* weights, Index rows,
                                          double& by_freedom) {
  const Index d = layout_.outputs;
  const float *y = &blocks_.y[block * d * kStride], *seen = &blocks_.is_seen[block * d * kStride];
  float *means = values_.back().data(), *logs = means + d * kStride;
  const Lanes zero = Lanes::of(0), one = Lanes::of(1), limit = Lanes::of(kLogScaleLimit);
  const Lanes freedom = Lanes::of(freedom_);
  Lanes twice_loss = zero, twice_by_freedom = zero;
  for (Index r = 0; r < rows; r += kLanes) {
    Lanes distance = zero, cells = zero, loss = zero;
    const float* coupling = weights + layout_.coupling;
    for (Index j = 0, at = r; j < d; ++j, at += kStride) {
      Cell& cell = cells_[j];
      const Lanes is_seen = Lanes::at(seen + at);
      const Lanes log_scale = Lanes::at(logs + at).within(zero - limit, limit);
      const Lanes above = (log_scale + log_scale).exp();
      const Lanes variance = above + Lanes::of(data_.floors[j] * data_.floors[j]);
      cell.inverse_scale = is_seen / variance.sqrt();
      cell.share_above_floor = above * cell.inverse_scale * cell.inverse_scale;
      Lanes earlier = zero;
      for (Index k = 0; k < j; ++k) earlier.add_product(Lanes::of(*coupling++), cells_[k].residual);
      cell.residual = (Lanes::at(y + at) - Lanes::at(means + at)) * cell.inverse_scale +
                      (one - is_seen) * (Lanes::at(&gaps_[at]) - earlier);
      cell.innovation = is_seen * (cell.residual + earlier);
      cell.by_residual = zero;
      distance.add_product(cell.innovation, cell.innovation);
      loss.add_product(is_seen, variance.log());
      cells = cells + is_seen;
    }

    const Lanes weight = Lanes::at(&blocks_.row_weights[block * kStride + r]);
    Lanes trust = weight;
    if (data_.has_tails) {
      const Lanes ratio = distance / freedom, log = (one + ratio).log();
      trust = weight * (freedom + cells) / (freedom + distance);
      loss.add_product(freedom + cells, log);
      twice_by_freedom = twice_by_freedom + (trust * ratio - weight * log);
    } else {
      loss = loss + distance;
    }
    twice_loss.add_product(weight, loss);

    for (Index j = d - 1; j >= 0; --j) {
      const Cell& cell = cells_[j];
      const Index at = j * kStride + r;
      const Lanes pull = trust * cell.innovation, by_residual = cell.by_residual - pull;
      const Lanes by_gap = (one - Lanes::at(seen + at)) * by_residual;
      const Lanes by_earlier = zero - pull - by_gap;
      coupling -= j;
      Lanes* by_coupling = by_coupling_.data() + j * (j - 1) / 2;
      for (Index k = 0; k < j; ++k) {
        cells_[k].by_residual.add_product(Lanes::of(coupling[k]), by_earlier);
        by_coupling[k].add_product(cells_[k].residual, by_earlier);
      }
      by_gap.store(&gaps_[at]);
      (zero - by_residual * cell.inverse_scale).store(means + at);
      ((zero - weight - by_residual * cell.residual) * cell.share_above_floor).store(logs + at);
    }
  }
  by_freedom += twice_by_freedom.sum() / 2;
  return -twice_loss.sum() / 2;
}

void Likelihood::backward(const float* x, const float* weights, double* by_weights, Index rows) {
  add_cross(x, layout_.inputs, values_.back().data(), layout_.outputs,
            by_weights + layout_.shortcut, rows);
  for (size_t l = values_.size(); l-- > 0;) {
    const Layer& layer = layout_.layers[l];
    const float* by_sums = values_[l].data();
    add_cross(l ? values_[l - 1].data() : x, layer.sources + 1, by_sums, layer.units,
              by_weights + layer.first, rows);
    if (l == 0) break;
    multiply<Ending::kThroughTanh>(by_sums, layer.units, {weights + layer.first, 1, layer.units},
                                   values_[l - 1].data(), layer.sources, rows);
  }
}

// Student's constant for m cells, over the Gaussian's.
double Likelihood::normalisation(Index blocks, double& by_freedom) const {
  const double half = freedom_ / 2, log_half = std::log(half);
  const LogGamma below = log_gamma(half);
  double value = 0;
  for (Index cells = 1; cells <= layout_.outputs; ++cells) {
    const double weight = blocks_.weight_by_cells.col(cells).head(blocks).sum();
    if (weight == 0) continue;
    const double m = static_cast<double>(cells);
    const LogGamma above = log_gamma(half + m / 2);
    value += weight * (above.value - below.value - m / 2 * log_half);
    by_freedom += weight * (above.slope - below.slope - m / freedom_) / 2;
  }
  return value;
}

}  // namespace mlpselect::sampled
