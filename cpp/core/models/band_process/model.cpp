#include "core/models/band_process/model.hpp"

#include <algorithm>

#include "core/base/parallel.hpp"
#include "core/linalg/decompositions.hpp"
#include "core/models/band_process/member.hpp"
#include "core/models/band_process/weights.hpp"

namespace mlpselect::band_process {
namespace {

// The predictive variance is itself uncertain, so its tails are a little heavy.
constexpr double kFreedom = 16;
// The weights were fitted to these rows, so the evidence overstates its case, and the more so the
// more weights there are. A fit pays this much log evidence for each root of its number of bands.
constexpr double kPriceOfBands = 2;
// Two fits' log evidence differs by luck in proportion to the root of the rows. Those within about
// this many such roots count nearly alike, since their mean errs less than the seeming best.
constexpr double kTemperature = 2, kLeastShare = 0.03;
// A round costs rows^3, and the bands' weights are well known long before the function is.
constexpr Index kWeighingRows = 600;
constexpr double kNoBend = 1e-3;  // of the noise's variance: a Matern kernel with less is left out
// The Matern kernels read so many principal components of the standardised spectrum. Later ones
// add next to nothing to a distance.
constexpr Index kScores = 24;
constexpr Index kRowsForShapes = 400;  // enough for components and a median distance
// In median distances between rows: from a local bump to a gentle bend.
constexpr double kLengths[] = {1, 4, 16};
constexpr double kIdle = 1e12;  // the length scale of a score that a kernel does not read

double median_distance(const Matrix& points) {
  std::vector<double> each;
  for (Index i = 1; i < points.rows(); ++i) {
    const Vector own = (points.topRows(i).rowwise() - points.row(i)).rowwise().norm();
    std::copy_if(own.begin(), own.end(), std::back_inserter(each),
                 [](double gap) { return gap > 0; });
  }
  if (each.empty()) return 1;
  std::nth_element(each.begin(), each.begin() + each.size() / 2, each.end());
  return each[each.size() / 2];
}

// Sets the projection that the Matern kernels read, and their length scales.
void shape_bends(const Pretreated& view, Bands& bands) {
  const Matrix z = bands.rows(
      Eigen::seq(0, bands.rows.rows() - 1, 1 + (bands.rows.rows() - 1) / kRowsForShapes), all);
  const auto [sizes, axes] =
      leading_singular_vectors(z * (!view.is_beside).cast<double>().matrix().asDiagonal(), kScores);
  const IndexVector beside = where(view.is_beside && view.is_seen);
  const Index count = sizes.size() ? (sizes.array() > 1e-6 * sizes[0]).count() : 0,
              others = beside.size();
  bands.projection.setZero(z.cols(), count + others);
  bands.projection.leftCols(count) =
      axes.leftCols(count) / median_distance(z * axes.leftCols(count));
  const double apart = median_distance(z(all, beside));
  for (Index k = 0; k < others; ++k) bands.projection(beside[k], count + k) = 1 / apart;
  // With inputs beside it: the spectrum alone, those inputs alone, and the two together.
  bands.length_scales = Vector::Map(kLengths, 3).replicate(others > 0 ? 3 : 1, count + others);
  if (others == 0) return;
  bands.length_scales.topRightCorner(3, others) *= kIdle;
  bands.length_scales.block(3, 0, 3, count) *= kIdle;
}

// The seen columns under one width of bands.
struct Width {
  Width(const Pretreated& view, const Vector& labels) : columns(where(view.is_seen)) {
    numbers = number_rows(labels(columns));
    factors = view.is_beside.select(1, view.map.scale)(columns);
    ends.resize(numbers.maxCoeff() + 1);
    for (Index b = 0, first = 0; b < ends.size(); first = ends[b++]) {
      ends[b] = first + (numbers.array() == b).count();
      factors.segment(first, ends[b] - first).stableNormalize();
    }
  }

  IndexVector columns, numbers, ends;
  Vector factors;                  // which give each band's kernel a mean diagonal of 1
  std::vector<Weights> fits = {};  // of each output
};

// Scans of one sample share the error of one reference value, and a copy of a row is no new
// measurement. The evidence would take either as proof that there is no noise, so they are
// averaged.
struct Samples {
  Samples(const Request& request, Random& random) {
    const Training& rows = request.training;
    const Index n = rows.data->x.rows();
    scans = number_rows(request.settings["scans"].vector(n)(rows.rows));
    const Matrix own = rows.y(first_of_each(scans), all);
    // Taken in a random order from each output's, so that a rare one keeps its own.
    held = random.permutation(own.rows());
    const Vector places = places_among_measured(own, held).rowwise().minCoeff();
    std::stable_sort(held.begin(), held.end(),
                     [&](Index a, Index b) { return places[a] < places[b]; });
    held.conservativeResize(std::min(held.size(), request.settings["most_rows"].whole()));
    std::sort(held.begin(), held.end());
    y = own(held, all);
    weights = means(rows.weights);
    weights = (weights / weights.mean()).cwiseMax(1e-30);
    weighed = (places_among_measured(y, random.permutation(y.rows())).array() <= kWeighingRows)
                  .select(y, kNaN);
  }

  static Matrix places_among_measured(const Matrix& y, const IndexVector& order) {
    Matrix places(y.rows(), y.cols());
    for (Index o = 0; o < y.cols(); ++o) {
      double count = 0;
      for (const Index i : order) places(i, o) = std::isnan(y(i, o)) ? kInfinity : ++count;
    }
    return places;
  }

  Matrix means(const Matrix& values) const {
    Matrix sums = Matrix::Zero(scans.maxCoeff() + 1, values.cols());
    Vector counts = Vector::Zero(sums.rows());
    for (const Index scan : scans) ++counts[scan];
    for (Index j = 0; j < values.cols(); ++j) {
      for (Index i = 0; i < scans.size(); ++i) sums(scans[i], j) += values(i, j) / counts[scans[i]];
    }
    return sums(held, all);
  }

  IndexVector scans, held;
  Matrix y, weighed;  // the second with only the rows that the bands are weighed on
  Vector weights;
};

// The samples under one pretreatment.
struct Trial {
  Inputs inputs;
  Bands bands;
  std::vector<Width> widths;
  Matrix merits;  // widths x outputs
};

Trial try_view(const Pretreated& view, const Samples& samples, const Matrix& labels) {
  Trial trial{
      std::make_shared<InputMap>(view.map), {}, {}, Matrix(labels.rows(), samples.y.cols())};
  Bands& bands = trial.bands;
  bands.rows = samples.means(view.z);
  shape_bends(view, bands);
  const Matrix scores = bands.rows * bands.projection;
  std::vector<Matrix> points;
  for (const auto& lengths : bands.length_scales.rowwise())
    points.push_back(scores * lengths.cwiseInverse().asDiagonal());
  for (const auto& own : labels.rowwise()) trial.widths.emplace_back(view, own);
  for_each(labels.rows(), [&](Index w) {
    Width& width = trial.widths[w];
    width.fits = weigh({bands.rows(all, width.columns) * width.factors.asDiagonal(), width.ends,
                        points, samples.weighed, samples.weights});
    for (Index o = 0; o < samples.y.cols(); ++o) {
      const double rows = (!samples.weighed.col(o).array().isNaN()).count();
      const double merit =
          width.fits[o].log_evidence - kPriceOfBands * std::sqrt(width.ends.size());
      trial.merits(w, o) = std::max(merit / (kTemperature * std::sqrt(rows)), -1e60);
    }
  });
  return trial;
}

// With the mean of the widths' kernels.
std::shared_ptr<const Member> member_for(Trial trial, const Samples& samples) {
  const Index d = samples.y.cols(), kernels = trial.bands.length_scales.rows();
  Bands& bands = trial.bands;
  bands.column_variances.setZero(d, bands.rows.cols());
  bands.bend_variances.setZero(d, kernels);
  bands.row_precisions.resize(d, bands.rows.rows());
  Vector noise = Vector::Zero(d);
  for (Index o = 0; o < d; ++o) {
    const Vector chances = (trial.merits.col(o).array() - trial.merits.col(o).maxCoeff()).exp();
    for (Index w = 0; w < chances.size(); ++w) {
      const Width& width = trial.widths[w];
      const Vector weights = chances[w] / chances.sum() * width.fits[o].weights;
      bands.column_variances.row(o)(width.columns) +=
          weights(width.numbers).cwiseProduct(width.factors.cwiseAbs2()).transpose();
      bands.bend_variances.row(o) += weights.tail(kernels);
      noise[o] += chances[w] / chances.sum() * width.fits[o].noise;
    }
    bands.bend_variances.row(o) = (bands.bend_variances.row(o).array() < kNoBend * noise[o])
                                      .select(0, bands.bend_variances.row(o));
    bands.row_precisions.row(o) =
        samples.y.col(o).array().isNaN().select(0, samples.weights / noise[o]);
  }
  return conditioned(trial.inputs, std::move(bands), samples.y, noise);
}

}  // namespace

Fit fit(const Request& request) {
  require(request.training.data, "a band process needs a table");
  Random random(request.seed, 0);
  const Samples samples(request, random);
  const Record::List& views = request.settings["views"].list();
  std::vector<std::optional<Trial>> trials(views.size());
  for_each(
      views.size(),
      [&](Index v) {
        const Pretreated view(views[v], request.training.data->x, request.training.rows);
        if (view.is_seen.any())
          trials[v] = try_view(view, samples,
                               request.settings["widths"].matrix(Record::kAny, view.z.cols()));
      },
      0.9);
  trials.erase(std::remove(trials.begin(), trials.end(), std::nullopt), trials.end());
  if (trials.empty())
    throw Refusal("a band process needs spectra that differ once they are pretreated.");

  Matrix shares(trials.size(), samples.y.cols());
  for (Index o = 0; o < shares.cols(); ++o) {
    double highest = -kInfinity;
    for (const auto& trial : trials) highest = std::max(highest, trial->merits.col(o).maxCoeff());
    for (Index t = 0; t < shares.rows(); ++t)
      shares(t, o) = (trials[t]->merits.col(o).array() - highest).exp().sum();
    shares.col(o) =
        (shares.col(o).array() < kLeastShare * shares.col(o).sum()).select(0, shares.col(o));
    shares.col(o) /= shares.col(o).sum();
  }
  const Vector totals = shares.rowwise().sum();
  IndexVector kept = where(totals.array() > 0);
  std::stable_sort(kept.begin(), kept.end(),
                   [&](Index a, Index b) { return totals[a] > totals[b]; });
  Parts parts(kept.size());
  for_each(kept.size(), [&](Index k) {
    parts[k] = mixture_of({member_for(std::move(*trials[kept[k]]), samples)}, Vector::Ones(1),
                          {kInfinity, kFreedom});
  });
  return {by_output(parts, shares(kept, all))};
}

}  // namespace mlpselect::band_process
