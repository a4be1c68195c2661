#include "core/preprocess/pretreatment.hpp"

#include <algorithm>

#include "core/preprocess/scaling.hpp"

namespace mlpselect {
namespace {

constexpr double kRoundingOfSteps = 32 * std::numeric_limits<double>::epsilon();

Matrix centred_rows(const Matrix& x) {
  const Matrix shifted = x.colwise() - x.col(0);
  return shifted.colwise() - Vector(shifted.rowwise().mean());
}

// One over each row's deviation (divisor channels - 1), or 0 for a flat row.
Vector inverse_deviations(const Matrix& x) {
  const Vector scale = centre_and_scale(x.transpose()).scale;
  return (scale.array() > 0).select(std::sqrt(1 - 1.0 / x.cols()) / scale.array(), 0);
}

Vector inverse_gains(const Matrix& centred, const Vector& gauge) {
  const Vector gains = centred * gauge;
  return (gains.array() == 0).select(1, gains.cwiseInverse());
}

// At the ends the window stays inside the spectrum.
Index window_start(Index channel, Index channels, Index window) {
  return std::clamp<Index>(channel - window / 2, 0, channels - window);
}

}  // namespace

Pretreatment::Pretreatment(const Record& steps, Index columns, Vector reference)
    : reference_(std::move(reference)) {
  for (const Record& each : steps.list()) {
    Step step{each["kind"].text(), each["first"].whole(), each["count"].whole(), {}};
    if (step.kind == "detrend") step.table = each["table"].matrix(step.count);
    if (step.kind == "savgol") step.table = each["table"].matrix(each["table"].extent(1));
    require(step.count > 0 && step.first + step.count <= columns && step.table.rows() <= step.count,
            "a step does not fit the spectrum");
    steps_.push_back(std::move(step));
  }
}

void Pretreatment::learn_reference(Matrix x) {
  const auto is_msc = [](const Step& step) { return step.kind == "msc"; };
  Pretreatment earlier;
  earlier.steps_.assign(steps_.begin(), std::find_if(steps_.begin(), steps_.end(), is_msc));
  if (earlier.steps_.size() == steps_.size()) return;
  earlier.apply(x);
  reference_ = x.colwise().mean();
}

Vector Pretreatment::gauge(const Step& step) const {
  require(step.first + step.count <= reference_.size(), "MSC has no reference");
  const Vector own = reference_.segment(step.first, step.count), centred = own.array() - own.mean();
  const double length = centred.stableNorm();
  return length > 0 ? Vector(centred / length / length) : centred;
}

Matrix Pretreatment::after(const Step& step, const Matrix& spectra) const {
  if (step.kind == "snv") return inverse_deviations(spectra).asDiagonal() * centred_rows(spectra);
  if (step.kind == "detrend")
    return spectra - Matrix(spectra * step.table) * step.table.transpose();
  if (step.kind == "msc") {
    const Matrix centred = centred_rows(spectra);
    const Matrix shapes = inverse_gains(centred, gauge(step)).asDiagonal() * centred;
    return shapes.array() + reference_.segment(step.first, step.count).mean();
  }
  Matrix filtered(spectra.rows(), step.count);
  for (Index c = 0, window = step.table.rows(); c < step.count; ++c) {
    const Index first = window_start(c, step.count, window);
    filtered.col(c).noalias() = spectra.middleCols(first, window) * step.table.col(c - first);
  }
  return filtered;
}

Matrix Pretreatment::before(const Step& step, const Matrix& spectra, const Matrix& slopes) const {
  if (step.kind == "detrend") return after(step, slopes);
  if (step.kind == "savgol") {
    Matrix pulled = Matrix::Zero(slopes.rows(), step.count);
    for (Index c = 0, window = step.table.rows(); c < step.count; ++c) {
      const Index first = window_start(c, step.count, window);
      for (Index w = 0; w < window; ++w)
        pulled.col(first + w) += step.table(w, c - first) * slopes.col(c);
    }
    return pulled;
  }
  // Both give v = (x - its mean) / s, so dv = (dx - its mean - v ds) / s.
  const bool is_snv = step.kind == "snv";
  const Matrix centred = centred_rows(spectra);
  const Vector factors = is_snv ? inverse_deviations(spectra) : inverse_gains(centred, gauge(step));
  const Matrix v = factors.asDiagonal() * centred;
  const Matrix ds = is_snv ? Matrix(v / static_cast<double>(step.count - 1))
                           : Matrix(gauge(step).transpose().replicate(v.rows(), 1));
  const Vector along = slopes.cwiseProduct(v).rowwise().sum();
  return factors.asDiagonal() * (centred_rows(slopes) - along.asDiagonal() * ds);
}

void Pretreatment::apply(Matrix& x) const {
  for (const Step& step : steps_) {
    auto spectra = x.middleCols(step.first, step.count);
    spectra = after(step, spectra);
  }
}

void Pretreatment::pull_back(const Matrix& x, std::vector<Matrix>& slopes) const {
  if (is_empty()) return;
  std::vector<Matrix> sources;
  Matrix values = x;
  for (const Step& step : steps_) {
    sources.push_back(values.middleCols(step.first, step.count));
    values.middleCols(step.first, step.count) = after(step, sources.back());
  }
  for (std::size_t s = steps_.size(); s-- > 0;) {
    for (Matrix& of_an_output : slopes) {
      auto own = of_an_output.middleCols(steps_[s].first, steps_[s].count);
      own = before(steps_[s], sources[s], own);
    }
  }
}

Vector Pretreatment::rounding(const Matrix& x) const {
  Vector least = Vector::Zero(x.cols());
  Index end = 0;
  bool is_normalised = false;
  for (const Step& step : steps_) {
    end = std::max(end, step.first + step.count);
    is_normalised |= step.kind == "snv";
  }
  if (end == 0) return least;
  const double size = is_normalised ? 1 : x.leftCols(end).cwiseAbs().maxCoeff();
  least.head(end).setConstant(kRoundingOfSteps * size);
  return least;
}

}  // namespace mlpselect
