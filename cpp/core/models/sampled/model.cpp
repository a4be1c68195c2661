#include "core/models/sampled/model.hpp"

#include <algorithm>

namespace mlpselect::sampled {
namespace {

// A gain multiplies a group of weights, and its log is Gaussian.
struct Gaussian {
  double centre, spread;
};
constexpr Gaussian kFirstGain{0, 1}, kLaterGain{0, 0.7}, kMeanGain{-0.5, 1}, kNoiseGain{-1, 1},
    kShortcutGain{-1, 1};
constexpr Gaussian kLogNoise{-1.5, 1.5};
constexpr Gaussian kLogSpareFreedom{1.791759469228055, 1};  // 6 degrees of freedom beyond 2
constexpr double kInputSpread = 1, kLaterBiasSpread = 0.5, kCouplingSpread = 2;
// Chains start from the prior, with all that follows the hidden layers at this share of it.
constexpr double kStart = 0.1;
// At half a step, a density gains nothing by piling up on the values that an output can take.
constexpr double kLeastFloor = 0.003, kFloorInSteps = 0.5;

constexpr double kSteps = 6000, kFewestSteps = 1500;
constexpr Index kKeptDraws = 120, kFirstRows = 192;
// Of one chain, in multiplications of the forward pass. It is a count, never the clock.
constexpr double kAllowance = 5e9, kPerUnit = 8, kPerCell = 30, kRowsPerStep = 40;
constexpr double kMemory = 50, kEnergyError = 0.02;
// The typical noise and the chains' disagreement are taken on this many training rows.
constexpr Index kSummaryRows = 500, kSummaryRowsInAFold = 30;

// The median over rows of the gap to the next value, taking 0 for a value seen only once.
double rounding_step(const Vector& column) {
  Vector values = column(where(!column.array().isNaN())), gaps(values.size());
  std::sort(values.begin(), values.end());
  const Index n = values.size();
  if (n == 0 || values[0] == values[n - 1]) return 0;
  for (Index first = 0, end = 0; first < n; first = end) {
    while (end < n && values[end] == values[first]) ++end;
    const double gap = std::min(first > 0 ? values[first] - values[first - 1] : kInfinity,
                                end < n ? values[end] - values[first] : kInfinity);
    gaps.segment(first, end - first).setConstant(end - first > 1 ? gap : 0);
  }
  std::sort(gaps.begin(), gaps.end());
  return (gaps[(n - 1) / 2] + gaps[n / 2]) / 2;
}

void set_prior(Job& job, const Ramps& ramps, double kRampCentre, double kRampSpread) {
  const Layout& layout = job.layout;
  const Index size = layout.size, d = layout.outputs;
  Prior& prior = job.prior;
  prior = {
      Vector::Zero(size), Vector::Ones(size), IndexVector::Zero(size), IndexVector::Zero(size), {}};
  job.start_spreads.setConstant(size, kStart);
  // Each input has a gain, and its ramps share a second one.
  const Index p = layout.inputs - ramps.count();
  std::vector<double> spreads(1 + p, kInputSpread);
  if (ramps.count() > 0) spreads.resize(1 + 2 * p, kRampSpread);
  spreads[0] = 0;  // the gain that is always 1
  // Of the columns [from, to) of a layer's weights.
  const auto add_gain = [&](const Layer& layer, Index from, Index to, Gaussian gain) {
    for (Index a = 0; a < layer.sources; ++a) {
      const Index first = layer.first + a * layer.units + from;
      const bool reads_inputs = layer.first == 0 || layer.first == layout.shortcut,
                 is_ramp = reads_inputs && a >= p;
      prior.scales.segment(first, to - from)
          .setConstant(std::exp(gain.centre + is_ramp * kRampCentre) /
                       std::sqrt(reads_inputs ? p : layer.sources));
      prior.layer_gain.segment(first, to - from).setConstant(spreads.size());
      if (reads_inputs)
        prior.input_gain.segment(first, to - from)
            .setConstant(1 + (is_ramp ? p + ramps.owner(a - p) : a));
    }
    spreads.push_back(gain.spread);
  };
  const Layer& head = layout.layers.back();
  for (const Layer& layer : layout.layers) {
    if (&layer == &head) break;
    add_gain(layer, 0, layer.units, layer.first == 0 ? kFirstGain : kLaterGain);
    if (layer.first > 0)
      prior.scales.segment(layer.end() - layer.units, layer.units).setConstant(kLaterBiasSpread);
    job.start_spreads.segment(layer.first, layer.end() - layer.first).setOnes();
  }
  add_gain(head, 0, d, kMeanGain);
  add_gain(head, d, 2 * d, kNoiseGain);
  add_gain({layout.shortcut, layout.inputs, d}, 0, d, kShortcutGain);
  prior.centres.segment(head.end() - d, d).setConstant(kLogNoise.centre);
  prior.scales.segment(head.end() - d, d).setConstant(kLogNoise.spread);
  prior.scales.segment(layout.coupling, layout.tail - layout.coupling).setConstant(kCouplingSpread);
  prior.centres[layout.tail] = kLogSpareFreedom.centre;
  prior.scales[layout.tail] = kLogSpareFreedom.spread;
  prior.gain_spreads = Vector::Map(spreads.data(), spreads.size());
  // Left free from the start, uneven noise and tails explain away what the mean should fit.
  job.held.setConstant(head.sources * d + 1, layout.tail);
  for (Index k = 0; k < head.sources * d; ++k)
    job.held[k] = head.first + (k / d) * 2 * d + d + k % d;
}

// Of the worst output: the variance between the chains' predictions, over that of a new observation
// within a chain. Weights differ by symmetry, so predictions are compared.
double disagreement(const std::vector<Matrix>& means, Index chains, const Vector& noise_variances) {
  double worst = 0;
  for (Index o = 0; o < noise_variances.size() && chains > 1; ++o) {
    const Index each = means[o].cols() / chains;
    Matrix centres(means[o].rows(), chains);
    double within = 0;
    for (Index c = 0; c < chains; ++c) {
      centres.col(c) = means[o].middleCols(c * each, each).rowwise().mean();
      within += (means[o].middleCols(c * each, each).colwise() - centres.col(c)).squaredNorm() /
                means[o].size();
    }
    const double between = (centres.colwise() - Vector(centres.rowwise().mean())).squaredNorm() /
                           (centres.rows() * (chains - 1));
    worst = std::max(worst, between / (within + noise_variances[o]));
  }
  return worst;
}

// One ramp alone would only repeat its input.
Ramps ramps_for(const Training& rows, const Record& settings) {
  return {rows.x, static_cast<Index>(settings["ramps"].number_or(0)), 2};
}

}  // namespace

Job job_for(const Training& rows, const Record& settings, std::uint64_t seed) {
  const IndexVector order = Random(seed, -7).permutation(rows.x.rows());
  const Ramps ramps = ramps_for(rows, settings);
  Job job{layout_of(settings, rows.x.cols() + ramps.count(), rows.y.cols()),
          {with_ramps(rows.x(order, all), ramps), rows.y(order, all), rows.weights(order),
           Vector(rows.y.cols()), settings["has_tails"].flag()},
          {},
          {},
          {},
          {},
          settings["chains"].whole(),
          seed};
  require(job.chains > 0, "there is no chain");
  for (Index o = 0; o < rows.y.cols(); ++o)
    job.data.floors[o] = std::max(kFloorInSteps * rounding_step(rows.y.col(o)), kLeastFloor);
  set_prior(job, ramps, settings["rc"].number_or(-1), settings["rs"].number_or(1.5));
  double per_row = job.layout.size + kPerCell * job.layout.outputs;
  for (const Layer& layer : job.layout.layers)
    per_row += &layer == &job.layout.layers.back() ? 0 : kPerUnit * layer.units;
  const Index draws = (kKeptDraws + job.chains - 1) / job.chains;
  const double usual =
      std::clamp(kAllowance / ((order.size() + kRowsPerStep) * per_row), kFewestSteps, kSteps);
  const Index steps =
      std::max<Index>(std::lround(settings["effort"].number_or(1) * usual), 2 * draws);
  job.schedule = {steps, steps / 2, draws, 3 * steps / 8, kFirstRows, kMemory, kEnergyError};
  return job;
}

Fit fit(const Request& request) {
  const Job job = job_for(request.training, request.settings, request.seed);
  const Draws draws{job.layout, sample(job), job.data.floors};
  Vector tails = draws.weights.row(job.layout.tail);
  std::nth_element(tails.begin(), tails.begin() + tails.size() / 2, tails.end());
  const double freedom = job.data.has_tails ? 2 + std::exp(tails[tails.size() / 2]) : kInfinity;
  const Law law = Recipe{{}, {}, {}, freedom}.law();
  const Index count =
      std::min(job.data.x.rows(), request.is_fold() ? kSummaryRowsInAFold : kSummaryRows);
  const Matrix x = job.data.x.topRows(count);
  const Vector weights = job.data.row_weights.head(count),
               flat = moments(draws, x).noise.transpose() * weights / weights.sum();
  const Matrix noise = flat.reshaped(job.layout.outputs, job.layout.outputs);
  Record record;
  record.set("kind", "sampled")
      .set("hidden", request.settings["hidden"].list())
      .set("draws", Matrix(draws.weights.transpose()));
  record.set("ramps", ramps_for(request.training, request.settings).record());
  record.set("floors", draws.floors).set("covariance", noise);
  if (!request.is_fold())
    record.set("disagreement",
               disagreement(means(draws, x), job.chains, law.variance_factor() * noise.diagonal()));
  return {mixture_of({read(record, request.training.inputs)}, Vector::Ones(1), law)};
}

}  // namespace mlpselect::sampled
