#include "core/models/polynomial/model.hpp"

#include <algorithm>
#include <set>

#include "core/base/parallel.hpp"
#include "core/linalg/decompositions.hpp"
#include "core/network/noise.hpp"

namespace mlpselect::polynomial {
namespace {

using Row = Eigen::ArrayXd;

// The prior variance of one degree's terms together, over that of the degree below.
constexpr double kFalls[] = {1, 0.1, 0.01, 0.001};
constexpr Index kRowsAtOnce = 4096;

// From no signal to well past the noise floor, in steps finer than most posteriors are wide.
const Row& signal_ratios() {
  static const Row ratios = Row::LinSpaced(176, -12, 31.75).exp();
  return ratios;
}

double digamma(double x) {
  if (x < 12) return digamma(x + 1) - 1 / x;
  const double s = 1 / (x * x);
  return std::log(x) - 0.5 / x - s * (1.0 / 12 - s * (1.0 / 120 - s * (1.0 / 252 - s / 240)));
}

double trigamma(double x) {
  if (x < 12) return trigamma(x + 1) + 1 / (x * x);
  const double s = 1 / (x * x);
  return (1 + 0.5 / x + s * (1.0 / 6 - s * (1.0 / 30 - s * (1.0 / 42 - s / 30)))) / x;
}

// The variance of the log of a chi-square is trigamma(freedom / 2), and `doubt` adds to it.
double freedom_for(double doubt, double n) {
  const double variance = trigamma((n - 1) / 2) + doubt;
  double low = 1e-3, high = n;
  for (int step = 0; step < 50; ++step) {
    const double middle = std::sqrt(low * high);
    (trigamma(middle / 2) > variance ? low : high) = middle;
  }
  return low;
}

// The deviation that each term would have if the inputs were independent. Its own can be 0, where a
// design never varies two inputs together. An even power of an input near two levels hardly varies
// either, yet does between them: hence a floor by its magnitude.
Vector term_sizes(const Matrix& z, const Vector& shares, const Terms& terms) {
  Matrix moments(z.cols(), 2 * terms.cols() + 1), powers = Matrix::Ones(z.rows(), z.cols());
  for (Index k = 0; k < moments.cols(); ++k, powers.array() *= z.array())
    moments.col(k) = powers.transpose() * shares;
  Vector sizes(terms.rows());
  for (Index t = 0; t < terms.rows(); ++t) {
    double mean = 1, mean_square = 1;
    for (Index k = 0, power; k < terms.cols() && terms(t, k) > 0; k += power) {
      power = (terms.row(t).array() == terms(t, k)).count();
      mean *= moments(terms(t, k) - 1, power);
      mean_square *= moments(terms(t, k) - 1, 2 * power);
    }
    sizes[t] = std::sqrt(std::max(mean_square - mean * mean, mean_square / 4));
  }
  return sizes;
}

// The means of (terms, outputs), and a few rows with their centred sums of products.
std::pair<Vector, Matrix> compressed(const Matrix& z, const Matrix& y, const Vector& weights,
                                     const Terms& terms) {
  const Index width = 1 + terms.rows() + y.cols();
  Matrix triangle(0, width);
  for (Index first = 0; first < z.rows(); first += kRowsAtOnce) {
    stop_if_interrupted();
    const Index rows = std::min(kRowsAtOnce, z.rows() - first);
    Matrix block(rows, width), both(triangle.rows() + rows, width);
    block << Vector::Ones(rows), monomials(z.middleRows(first, rows), terms),
        y.middleRows(first, rows);
    both << triangle, weights.segment(first, rows).cwiseSqrt().asDiagonal() * block;
    triangle = triangle_of(both);
  }
  return {triangle.row(0).tail(width - 1) / triangle(0, 0),
          triangle.bottomRightCorner(triangle.rows() - 1, width - 1)};
}

// Of one output. `squares`, `along` and `across` are variances times a chi-square's n - 1.
struct Posterior {
  Vector coefficients;
  Vector residuals;  // whitened, in the compressed rows
  double squares;
  Vector along;         // each direction of the ridge
  double across;        // all other directions, of which the rows say nothing
  Vector disagreement;  // the variance along each direction of the mean, from one t to another
  double doubt;         // the variance, from one t to another, of the log of a new row's variance
};

// The regressions for every t at once, from the singular values of the scaled terms.
struct Ridge {
  Ridge(const Matrix& triangle, Vector scales, double rows)
      : term_scales(std::move(scales)), n(rows) {
    const Matrix terms = triangle.leftCols(term_scales.size()) * term_scales.asDiagonal();
    const Matrix y = triangle.rightCols(triangle.cols() - terms.cols());
    const Row& ratios = signal_ratios();
    directions = leading_singular_vectors(terms, terms.cols()).vectors;
    // Rounding leaves the faintest directions' images short of orthogonal, which QR repairs.
    Matrix both(y.rows(), directions.cols() + y.cols());
    both << terms * directions, y;
    const Matrix upper = triangle_of(both);
    const Index count = directions.cols();
    strengths = upper.diagonal().head(count);
    explained = upper.topRightCorner(count, y.cols());
    rest = upper.bottomRightCorner(upper.rows() - count, y.cols());
    left = both.leftCols(count) * strengths.cwiseInverse().asDiagonal();
    unexplained = y - left * explained;
    unfitted = (1 + (ratios.matrix() * strengths.cwiseAbs2().transpose()).array()).inverse();
    squares =
        Matrix(unfitted * Matrix(explained.cwiseAbs2())).rowwise() + rest.colwise().squaredNorm();
    squares.array() += n * kNoiseFloor;
    // The prior of t is uniform in the noise's share of the output's deviation, 1 / sqrt(1 + t).
    const Row occam =
        unfitted.array().log().rowwise().sum() / 2 + ratios.log() - 1.5 * ratios.log1p();
    chances = (-(n - 1) / 2 * squares.array().log()).colwise() + occam;
    log_evidence = chances.colwise().maxCoeff();
    chances = (chances.rowwise() - log_evidence.transpose()).array().exp();
    log_evidence.array() += chances.colwise().sum().array().log().transpose();
  }

  Posterior posterior(Index o) const {
    const Row& ratios = signal_ratios();
    const Vector chance = chances.col(o) / chances.col(o).sum(),
                 log_squares = squares.col(o).array().log();
    const Matrix shrunk = ratios.matrix().asDiagonal() * unfitted;
    const Matrix means = shrunk * strengths.cwiseProduct(explained.col(o)).asDiagonal();
    const auto average = [&](const Matrix& values) { return Vector(values.transpose() * chance); };
    const Vector mean = average(means);
    // The residual degrees of freedom: squares over these is a typical held-out variance.
    const Row spare = n - 1 - strengths.size() + unfitted.rowwise().sum().array();
    const Vector log_variances = log_squares.array() - spare.log();
    const double typical = chance.dot(log_squares);
    return {
        term_scales.cwiseProduct(directions * mean),
        unexplained.col(o) + left * average(unfitted).cwiseSqrt().cwiseProduct(explained.col(o)),
        std::exp(typical),
        (typical + average(shrunk.array().log()).array()).exp(),
        std::exp(typical + chance.dot(ratios.log().matrix())),
        average((means.rowwise() - mean.transpose()).cwiseAbs2()),
        chance.dot((log_variances.array() - chance.dot(log_variances)).square().matrix())};
  }

  Vector term_scales;
  double n;
  Vector strengths, log_evidence;
  Matrix directions, left;   // terms x strengths; compressed rows x strengths
  Matrix explained;          // strengths x outputs
  Matrix rest, unexplained;  // what no term explains: in few rows, and in the compressed ones
  Matrix unfitted;           // t x strengths: the share of each direction that shrinkage takes away
  Matrix squares, chances;   // t x outputs
};

// The regression, and the degrees of freedom of its Student t.
std::pair<Regression, double> regress(const Matrix& z, const Matrix& y, const Vector& weights,
                                      const Terms& terms) {
  const double n = std::max<Index>(z.rows(), 2);  // a lone row counts as two equal ones
  const Index m = terms.rows(), d = y.cols();
  const auto [centre, triangle] = compressed(z, y, weights / weights.mean(), terms);
  const IndexVector degrees = (terms.array() > 0).rowwise().count();
  const Vector sizes = term_sizes(z, weights / weights.sum(), terms);
  std::vector<Ridge> ridges;
  for (const double fall : kFalls) {
    stop_if_interrupted();
    Vector shares(m);
    for (Index t = 0; t < m; ++t)
      shares[t] = std::pow(fall, degrees[t] - 1) / (degrees.array() == degrees[t]).count();
    ridges.emplace_back(triangle, (shares / shares.sum()).cwiseSqrt().cwiseQuotient(sizes), n);
    if ((degrees.array() <= 1).all()) break;
  }
  IndexVector best = IndexVector::Zero(d);
  std::vector<Posterior> posteriors;
  double doubt = 0;
  for (Index o = 0; o < d; ++o) {
    for (Index k = 1; k < static_cast<Index>(ridges.size()); ++k) {
      if (ridges[k].log_evidence[o] > ridges[best[o]].log_evidence[o]) best[o] = k;
    }
    posteriors.push_back(ridges[best[o]].posterior(o));
    doubt += posteriors[o].doubt / d;
  }
  // The posteriors hold geometric means of sums of squares. This makes them a Student t's scale.
  const double freedom = freedom_for(doubt, n);
  const double to_scale = std::exp(digamma(freedom / 2) - digamma((n - 1) / 2)) / freedom;
  Regression found{terms, centre.head(m), centre.tail(d), Matrix(m, d), {}, n, {}};
  Matrix residuals(triangle.rows(), d);
  Vector noise(d);
  for (Index o = 0; o < d; ++o) {
    found.coefficients.col(o) = posteriors[o].coefficients;
    residuals.col(o) = posteriors[o].residuals;
    noise[o] = std::sqrt(to_scale * posteriors[o].squares);
  }
  found.covariance =
      with_deviations(noise_correlation(residuals.transpose() * residuals, freedom), noise);
  for (const Index k : std::set<Index>(best.begin(), best.end())) {
    const IndexVector own = where(best.array() == k);
    Spread spread{own, ridges[k].term_scales, ridges[k].directions,
                  Matrix(own.size(), ridges[k].strengths.size()), Vector(own.size())};
    for (Index i = 0; i < own.size(); ++i) {
      const Posterior& posterior = posteriors[own[i]];
      spread.along.row(i) = (to_scale * posterior.along + posterior.disagreement).cwiseSqrt();
      spread.across[i] = std::sqrt(to_scale * posterior.across);
    }
    found.spreads.push_back(std::move(spread));
  }
  return {found, freedom};
}

// Each output on the rows that have it.
std::pair<Regression, double> regress_across_gaps(const Training& rows, const Terms& terms) {
  const Index d = rows.y.cols();
  const double n = rows.x.rows();
  const Vector term_means = compressed(rows.x, rows.y.leftCols(0), rows.weights, terms).first;
  Regression found{terms, term_means, Vector(d), Matrix(terms.rows(), d), Matrix::Identity(d, d),
                   n,     {}};
  Vector noise(d), freedoms(d);
  found.spreads.resize(d);
  for_each(d, [&](Index o) {
    const IndexVector own = where(!rows.y.col(o).array().isNaN());
    auto [alone, freedom] = regress(rows.x(own, all), rows.y.col(o)(own), rows.weights(own), terms);
    Spread& spread = alone.spreads[0];
    spread.outputs[0] = o;
    spread.term_offsets = alone.term_means - term_means;
    spread.row_share = alone.n_rows / n;
    found.output_means[o] =
        alone.output_means[0] - spread.term_offsets->dot(alone.coefficients.col(0));
    found.coefficients.col(o) = alone.coefficients;
    noise[o] = std::sqrt(alone.covariance(0, 0));
    freedoms[o] = freedom;
    found.spreads[o] = std::move(spread);
  });
  const Matrix errors = member_of("", rows.inputs, found)->means(rows.x) - rows.y;
  found.covariance = with_deviations(correlation_across_gaps(errors), noise);
  return {found, 1 / freedoms.cwiseInverse().mean()};
}

}  // namespace

Terms terms_for(const Matrix& z, const IndexVector& owners, Index degree, Index most_terms) {
  require(owners.size() == z.cols() && degree > 0, "the owners do not match the inputs");
  IndexVector highest(z.cols());
  for (Index j = 0; j < z.cols(); ++j) {
    std::set<double> values;
    for (Index i = 0; i < z.rows() && static_cast<Index>(values.size()) <= degree; ++i)
      values.insert(z(i, j));
    highest[j] = values.size() - 1;
  }
  std::vector<std::vector<Index>> found(1);
  for (std::size_t t = 0; t < found.size() && static_cast<Index>(found[t].size()) < degree; ++t) {
    const std::vector<Index> term = found[t];
    for (Index j = term.empty() ? 0 : term.back(); j < z.cols(); ++j) {
      const bool is_new = term.empty() || owners[j] != owners[term.back()];
      if (!is_new && !(j == term.back() && std::count(term.begin(), term.end(), j) < highest[j]))
        continue;
      found.emplace_back(term).push_back(j);
    }
    if (static_cast<Index>(found.size()) > most_terms + 1) return Terms(most_terms + 1, 0);
  }
  Terms terms = Terms::Zero(found.size() - 1, degree);
  for (Index t = 0; t < terms.rows(); ++t) {
    for (std::size_t k = 0; k < found[t + 1].size(); ++k) terms(t, k) = found[t + 1][k] + 1;
  }
  return terms;
}

Fit fit(const Request& request) {
  const Training& rows = request.training;
  const Record& settings = request.settings;
  IndexVector owners = first_integers(rows.x.cols());
  if (rows.data && !rows.inputs->directions)
    owners =
        settings["owners"].indices(rows.data->x.cols(), rows.data->x.cols())(rows.inputs->columns);
  const Terms terms =
      terms_for(rows.x, owners, settings["degree"].whole(), settings["most_terms"].whole());
  if (terms.cols() == 0) throw Refusal("a polynomial has too many terms on a fold's rows.");
  auto [regression, freedom] = rows.y.hasNaN() ? regress_across_gaps(rows, terms)
                                               : regress(rows.x, rows.y, rows.weights, terms);
  return {mixture_of({member_of("polynomial", rows.inputs, std::move(regression))}, Vector::Ones(1),
                     {kInfinity, freedom})};
}

}  // namespace mlpselect::polynomial
