#include "core/models/pls/model.hpp"

#include "core/base/parallel.hpp"
#include "core/models/polynomial/member.hpp"
#include "core/network/noise.hpp"
#include "core/preprocess/partial_least_squares.hpp"

namespace mlpselect::pls {
namespace {

constexpr Index kInnerFolds = 10;

// Inputs beside a spectrum have, together, as much variance as it has.
Vector column_sizes(const Pretreated& rows, bool is_scaled) {
  Vector sizes = (rows.is_seen && !rows.is_beside).select(rows.map.scale, 0);
  if (is_scaled || !sizes.any()) return rows.is_seen.cast<double>();
  sizes /= sizes.maxCoeff();
  const Flags is_beside = rows.is_seen && rows.is_beside;
  return is_beside.select(sizes.norm() / std::sqrt(std::max<Index>(is_beside.count(), 1)), sizes);
}

// Each row's fold. Unshuffled, they are runs of samples in their order.
IndexVector inner_folds(IndexVector samples, bool shuffles, std::uint64_t seed) {
  if (samples.maxCoeff() == 0) samples = first_integers(samples.size());  // one group: by rows
  const Index count = samples.maxCoeff() + 1;
  const IndexVector places = shuffles ? Random(seed, 4).permutation(count) : first_integers(count);
  return places(samples) * std::min(kInnerFolds, count) / count;
}

// Of one view: the fit to all rows, and for 1, 2, ... factors what the inner folds say of theirs.
struct Path {
  Factors fit;
  std::vector<Matrix> errors;
  Matrix leverages;  // rows x factors
};

Path path_of(const Matrix& x, const Matrix& y, const Vector& weights, const IndexVector& fold_of,
             Index count) {
  const Index folds = y.rows() > 1 ? fold_of.maxCoeff() + 1 : 0;
  Matrix masks = weights.replicate(1, folds + 1);
  for (Index i = 0; i < y.rows() && folds > 0; ++i) masks(i, fold_of[i]) = 0;
  std::vector<Factors> fits = partial_least_squares(x, y, masks, count);
  Path path{std::move(fits.back()), std::vector<Matrix>(count, 0 * y),
            Matrix::Zero(y.rows(), count)};
  for (Index f = 0; f < folds; ++f) {
    const IndexVector out = where(fold_of.array() == f);
    Matrix errors = (-y(out, all)).rowwise() + fits[f].y_mean.transpose();
    Vector lengths = Vector::Ones(out.size());
    for (Index k = 0; k < count; ++k) {
      if (k < fits[f].scores.cols()) {
        const Vector score = fits[f].scores.col(k)(out);
        errors += score * fits[f].loadings.row(k);
        lengths += score.cwiseAbs2();
      }
      path.errors[k](out, all) = errors;
      path.leverages.col(k)(out) = lengths / static_cast<double>(y.rows() - out.size());
    }
  }
  return path;
}

// Of some outputs, on the rows that have them.
struct Tuning {
  IndexVector outputs, rows;
  std::vector<Path> paths = {};
  Index view = 0, factors = 1;
  double freedom = 0;  // how many samples of equal weight the rows are worth
};

void tune(const Request& request, const std::vector<Pretreated>& views, const Matrix& y,
          Tuning& tuning) {
  const Record& settings = request.settings;
  const Training& training = request.training;
  const IndexVector &own = tuning.rows, rows = training.rows(own);
  const IndexVector samples = number_rows(training.data->samples(rows).cast<double>());
  const IndexVector fold_of = inner_folds(samples, settings["shuffle"].flag(), request.seed);
  const Vector weights = training.weights(own);
  Vector by_sample = Vector::Zero(samples.maxCoeff() + 1);
  for (Index i = 0; i < own.size(); ++i) by_sample[samples[i]] += weights[i];
  tuning.freedom = std::pow(by_sample.sum(), 2) / by_sample.squaredNorm();

  const bool is_given = !settings["factors"].is_null();
  Index spanned = views[0].z.cols();
  for (Index f = 0; f <= fold_of.maxCoeff(); ++f)
    spanned = std::min(spanned, (fold_of.array() != f).count() - 1);
  const Index count = std::max<Index>(
      is_given ? settings["factors"].whole() : std::min(settings["most_factors"].whole(), spanned),
      1);
  tuning.paths.resize(views.size());
  for_each(views.size(), [&](Index v) {
    const Matrix x =
        views[v].z(own, all) * column_sizes(views[v], settings["scale"].flag()).asDiagonal();
    tuning.paths[v] = path_of(x, y(own, tuning.outputs), weights, fold_of, count);
  });
  double least = kInfinity;
  for (std::size_t v = 0; v < views.size(); ++v) {
    for (Index k = is_given ? count - 1 : 0; k < count; ++k) {
      const double squares = weights.dot(tuning.paths[v].errors[k].rowwise().squaredNorm());
      if (squares < least) least = squares, tuning.view = v, tuning.factors = k + 1;
    }
  }
}

// Its inputs are the factors' scores. It gives 0 for the outputs of other tunings.
std::shared_ptr<const Member> member_for(const Tuning& tuning, const Pretreated& view,
                                         bool is_scaled, const Matrix& noise) {
  const Factors& fit = tuning.paths[tuning.view].fit;
  const Index count = std::min(tuning.factors, fit.rotations.cols()), d = noise.rows();
  const Matrix rotations = fit.rotations.leftCols(count);
  auto inputs = std::make_shared<InputMap>(view.map);
  inputs->directions =
      column_sizes(view, is_scaled).cwiseQuotient(view.map.scale).asDiagonal() * rotations;
  inputs->scale.setOnes(count);
  const double n = tuning.rows.size();
  const polynomial::Spread spread{first_integers(d), Vector::Ones(count), Matrix(count, 0),
                                  Matrix(d, 0), (noise.diagonal() / n).cwiseSqrt()};
  polynomial::Regression regression{first_integers(count).array() + 1,
                                    rotations.transpose() * fit.x_mean,
                                    Vector::Zero(d),
                                    Matrix::Zero(count, d),
                                    noise,
                                    n,
                                    {spread}};
  regression.output_means(tuning.outputs) = fit.y_mean;
  regression.coefficients(all, tuning.outputs) = fit.loadings.topRows(count);
  return polynomial::member_of("pls", inputs, std::move(regression));
}

Record curves_of(const Tuning& tuning) {
  Record::List errors;
  for (const Path& path : tuning.paths) {
    Matrix own(path.errors.size(), tuning.rows.size());
    for (Index k = 0; k < own.rows(); ++k) own.row(k) = path.errors[k].col(0);
    errors.push_back(own);
  }
  return Record::Fields{{"rows", tuning.rows},
                        {"view", Record::whole_number(tuning.view)},
                        {"factors", Record::whole_number(tuning.factors)},
                        {"errors", std::move(errors)}};
}

}  // namespace

Fit fit(const Request& request) {
  const Training& training = request.training;
  const Record& settings = request.settings;
  require(training.data && !settings["views"].list().empty(), "PLS needs a table and a view");
  std::vector<Pretreated> views;
  for (const Record& view : settings["views"].list())
    views.emplace_back(view, training.data->x, training.rows);
  // Not the rounded outputs: late factors of spectra are as small as that rounding.
  const Matrix y = training.outputs(training.data->y(training.rows, all));
  const Index d = y.cols();
  const bool each_output = settings["each_output"].flag() || y.hasNaN();
  std::vector<Tuning> tunings(each_output ? d : 1);
  Matrix errors = y;
  for_each(tunings.size(), [&](Index t) {
    Tuning& tuning = tunings[t];
    tuning = {each_output ? IndexVector::Constant(1, t) : first_integers(d),
              where(!y.col(t).array().isNaN())};
    tune(request, views, y, tuning);
    // A held-out error has the variance of the noise times 1 + leverage.
    const Path& path = tuning.paths[tuning.view];
    const Vector factors = (1 + path.leverages.col(tuning.factors - 1).array()).rsqrt();
    errors(tuning.rows, tuning.outputs) = factors.asDiagonal() * path.errors[tuning.factors - 1];
  });
  double freedom = kInfinity;
  Vector sizes(d);
  for (const Tuning& tuning : tunings) {
    freedom = std::min(freedom, tuning.freedom);
    const Vector weights = training.weights(tuning.rows);
    for (const Index o : tuning.outputs)
      sizes[o] = std::sqrt(weights.dot(errors.col(o)(tuning.rows).cwiseAbs2()) / weights.sum() +
                           kNoiseFloor);
  }
  const Matrix noise = each_output ? with_deviations(correlation_across_gaps(errors), sizes)
                                   : held_out_noise(errors, training.weights, freedom);
  Parts parts;
  Record::List curves;
  for (const Tuning& tuning : tunings) {
    const auto member = member_for(tuning, views[tuning.view], settings["scale"].flag(), noise);
    parts.push_back(mixture_of({member}, Vector::Ones(1), {kInfinity, freedom}));
    if (settings["curves"].flag()) curves.push_back(curves_of(tuning));
  }
  return {by_output(parts, Matrix::Identity(d, d)), 0, curves};
}

}  // namespace mlpselect::pls
