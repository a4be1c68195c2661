#include "core/models/gaussian_process/prior.hpp"

#include <algorithm>

namespace mlpselect::gaussian_process {
namespace {

// The prior of each log is Gaussian. Rows lie about sqrt(2 inputs) apart, so the length scales'
// centre grows with that. They have a deviation of 1 together, which says how smooth the function
// is, and of 1 apart, which says how much each input matters. The signal's is 1 about 0.
constexpr double kLengthPerRootInput = 2, kNoise = 0.2, kNoiseSpread = 1.5;
// Those spreads guard against overfitting. With more rows than this for each log there is little to
// guard against, and they would only hold back the very long scales of an input that is nearly
// linear or idle. So they widen in proportion.
constexpr double kRowsPerLog = 10, kMostWidening = 3;

struct Gaussian {
  double centre, variance;
};
// From an exact simulator to a noisy one. A very smooth function is a small part of a large wave.
constexpr Gaussian kSmoothNoise{-7, 16}, kSmoothSignal{1, 3};
constexpr double kSmoothLength = 0.77;  // which gives both kernels the same curvature

// Of a curved process. Length scales are per root input, and so are the weights of the last two.
constexpr Gaussian kLengths[] = {{0.3, 1}, {-0.4, 1}}, kSignals[] = {{0, 2}, {-1.3, 2}},
                   kCurvedNoise{-1.5, 4}, kLine{-1, 2}, kSteps{-2, 1};
constexpr double kLengthsTogether = 1, kStepsTogether = 2;  // further variances
// Of the ramps' log heights: each alone, and on the way from even in value (-1) to even in rank
// (1).
constexpr double kHeightVariance = 0.35, kWayVariance = 0.6;
// A curve's overall height is the length scales' business, so it is all but fixed.
constexpr double kOverallHeightVariance = 0.01;

// A run of logs that are alike, and also move together.
void set_run(Prior& prior, Index first, Index count, Gaussian each, double together = 0) {
  prior.centre.segment(first, count).setConstant(each.centre);
  auto block = prior.precision.block(first, first, count, count);
  // By Sherman and Morrison.
  block.setConstant(-together / (each.variance + count * together) / each.variance);
  block.diagonal().array() += 1 / each.variance;
}

// Of the input whose ramps have these widths and values.
void set_heights(Prior& prior, Index first, const Vector& widths, const Matrix& values) {
  const Index count = widths.size();
  // Even in rank, all heights are equal. Even in value, they are the widths.
  Vector way = widths.array().log() / 2;
  way.array() -= way.mean();
  const double spread = (values * way.array().exp().matrix()).norm() / std::sqrt(values.rows());
  prior.centre.segment(first, count) = way.array() - std::log(spread > 0 ? spread : 1);
  const double along = kWayVariance / (kHeightVariance + kWayVariance * way.squaredNorm());
  auto block = prior.precision.block(first, first, count, count);
  block = (Matrix::Identity(count, count) - along * way * way.transpose()) / kHeightVariance;
  block.array() += 1 / (kOverallHeightVariance * count * count);
}

Prior empty_prior(const Form& form) {
  const Index size = form.size();
  return {form, Vector::Zero(size), Matrix::Identity(size, size), Vector::Ones(size)};
}

}  // namespace

Prior plain_prior(const Form& form, const Vector& given, Index rows, const Record& settings) {
  const Index p = form.inputs;
  const double widening = std::clamp(rows / (kRowsPerLog * (p + 2)), 1.0, kMostWidening),
               variance = widening * widening;
  const double length = settings["length"].number_or(kLengthPerRootInput * std::sqrt(p)),
               noise_spread = settings["noise_spread"].number_or(kNoiseSpread * widening);
  Prior prior = empty_prior(form);
  set_run(prior, 0, p, {std::log(length), variance}, variance);
  set_run(prior, form.signal(0), 1, {0, variance});
  set_run(prior, form.noise(), 1,
          {std::log(settings["noise"].number_or(kNoise)), noise_spread * noise_spread});
  prior.centre = given.array().isNaN().select(prior.centre, given);
  prior.free = given.array().isNaN().cast<double>();
  return prior;
}

Prior smooth_prior(Prior prior) {
  const Form& form = prior.form;
  prior.form.is_smooth = true;
  prior.centre.head(form.inputs).array() += std::log(kSmoothLength);
  for (auto [log, own] : {std::pair(form.signal(0), kSmoothSignal), {form.noise(), kSmoothNoise}}) {
    if (prior.free[log] == 0) continue;
    own.variance = std::max(own.variance, 1 / prior.precision(log, log));
    prior.log_width += std::log(own.variance * prior.precision(log, log)) / 2;
    set_run(prior, log, 1, own);
  }
  return prior;
}

Prior curved_prior(const Form& form, const Matrix& x) {
  const Index p = form.inputs;
  const double root = std::log(p) / 2;
  Prior prior = empty_prior(form);
  for (Index t = 0; t < 2; ++t) {
    set_run(prior, form.length(t, 0), p, {kLengths[t].centre + root, kLengths[t].variance},
            kLengthsTogether);
    set_run(prior, form.signal(t), 1, kSignals[t]);
  }
  set_run(prior, form.noise(), 1, kCurvedNoise);
  set_run(prior, form.line(), 1, {kLine.centre - root, kLine.variance});
  set_run(prior, form.steps(0), p, {kSteps.centre - root, kSteps.variance}, kStepsTogether);
  const Matrix values = form.ramps.values(x);
  for (Index j = 0, first = 0, end = 0; j < p; ++j, first = end) {
    while (end < values.cols() && form.ramps.owner(end) == j) ++end;
    const Index count = end - first;
    const Vector widths =
        Vector::NullaryExpr(count, [&](Index r) { return form.ramps.width(first + r); });
    set_heights(prior, form.height(first), widths, values.middleCols(first, count));
    // The steps make a random walk over the input's ranks, which span about 3.4 deviations.
    prior.centre[form.steps(j)] += std::log(std::min(3.4 / count, 2.0)) / 2;
  }
  return prior;
}

}  // namespace mlpselect::gaussian_process
