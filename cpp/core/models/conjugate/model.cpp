#include "core/models/conjugate/model.hpp"

#include "core/base/parallel.hpp"
#include "core/linalg/decompositions.hpp"
#include "core/models/conjugate/held_out.hpp"
#include "core/models/conjugate/search.hpp"
#include "core/models/network_member.hpp"

namespace mlpselect::conjugate {
namespace {

constexpr Index kScreeningRowsPerWeight = 10;
constexpr std::size_t kStartsFromFolds = 16;
// A fold's U does not notice the rest of the way to its minimum.
constexpr double kToleranceOfAFold = 0.01;
// In a fold, a mode with less adds too little to the variance to be worth its weights' covariance.
constexpr double kLeastShare = 0.01;

// Equation 28: 2m + 2 degrees of freedom, and the scale matrix S / (m + 1).
Law law_of(double noise_freedom, double rows) {
  if (std::isfinite(noise_freedom)) return {noise_freedom, noise_freedom, 1, false};
  return {kInfinity, 2 * rows + 2, rows / (rows + 1), false};
}

// Equation 31: log K = -2F - (d + 1)/2 log det S + a constant. `covariances` are flattened.
Vector log_shares(const Vector& objectives, const Matrix& covariances, Index d) {
  const Vector determinants =
      distances(Matrix::Zero(objectives.size(), d), covariances).log_determinants;
  Vector logs = -2 * objectives - (d + 1) / 2.0 * determinants;
  logs.array() -= logs.maxCoeff();
  return logs.array() - std::log(logs.array().exp().sum());
}

// Of the least-squares map from `source` to `target`. Its last row is the intercept.
Matrix affine_map(const Matrix& source, const Matrix& target) {
  const Index p = source.cols() + 1;
  Matrix padded(source.rows(), p);
  padded << source, Vector::Ones(source.rows());
  Matrix normal = padded.transpose() * padded, map = padded.transpose() * target;
  normal.diagonal() *= 1 + 1e-9;  // inputs may be collinear
  const Matrix lower = cholesky_factor(normal);
  lower.triangularView<Eigen::Lower>().solveInPlace(map);
  Matrix(lower.transpose()).triangularView<Eigen::Upper>().solveInPlace(map);
  return map;
}

// A fold's modes as weights for the scaling and the components of all rows.
std::vector<Vector> carried_over(const Request& request, const Network& network,
                                 const IndexVector& left_out, const Matrix& modes) {
  const Training& whole = request.training;
  const auto shared = whole.data->without(left_out, request.view);
  const Training& fold = *shared;
  const Network own = network_of(request.settings, fold.x.cols(), fold.y.cols());
  require(modes.cols() == own.weight_count(), "a fold's modes do not fit the network");
  const Matrix into = affine_map(whole.x(fold.rows, all), fold.x);
  const Matrix out_of = affine_map(fold.y, whole.y(fold.rows, all));
  const Layer &first = own.layers().front(), &last = own.output_layer();
  std::vector<Vector> starts;
  for (Index m = 0; m < modes.rows(); ++m) {
    const Vector theta = modes.row(m);
    const Matrix reading = Matrix::Map(first.weights(theta).data, first.fan_in, first.units);
    const Matrix giving = Matrix::Map(last.weights(theta).data, last.fan_in, last.units);
    Matrix head = into * Matrix(reading.topRows(first.fan_in - 1));
    Matrix tail = giving * Matrix(out_of.topRows(last.units));
    head.bottomRows(1) += reading.bottomRows(1);
    tail.bottomRows(1) += out_of.bottomRows(1);
    starts.emplace_back(network.weight_count());
    starts.back() << head.reshaped(),
        theta.segment(first.weight_count(), last.first_weight - first.weight_count()),
        tail.reshaped();
  }
  return starts;
}

// Each fold's best mode comes before any fold's second. Nothing goes the other way, so nothing
// leaks.
std::vector<Vector> starts_from_folds(const Request& request, const Network& network) {
  const Record& folds = request.settings["folds"];
  if (folds.is_null() || network.is_linear()) return {};
  const RowLists left_out = row_lists(folds["left_out"], request.training.rows.size());
  std::vector<std::vector<Vector>> by_fold(std::min<Index>(left_out.lists(), kStartsFromFolds));
  for_each(
      by_fold.size(),
      [&](Index f) {
        by_fold[f] =
            carried_over(request, network, left_out[f], folds["modes"].list().at(f).matrix());
      },
      0);
  std::vector<Vector> starts;
  for (std::size_t rank = 0; rank < kStartsFromFolds; ++rank) {
    for (const auto& modes : by_fold) {
      if (rank < modes.size() && modes[rank].allFinite() && starts.size() < kStartsFromFolds)
        starts.push_back(modes[rank]);
    }
  }
  return starts;
}

SearchJob job_for(const Request& request) {
  const Training& rows = request.training;
  const Record &settings = request.settings, &smaller = settings["smaller"];
  SearchJob job{
      problem_of(settings, rows.x, rows.y, rows.weights), {},           settings["starts"].whole(),
      std::max<Index>(settings["max_modes"].whole(), 1),  request.seed, request.is_fold()};
  const Network& network = job.problem.network;
  if (request.is_fold()) job.problem.tolerance = std::max(job.problem.tolerance, kToleranceOfAFold);
  job.screening = screening_of(job.problem, kScreeningRowsPerWeight, request.seed);
  job.given_starts = starts_from_folds(request, network);
  if (smaller.is_null()) return job;
  const Network narrower = network_of(smaller, network.inputs(), network.outputs());
  const Record& modes = smaller["modes"].list().at(request.is_fold() ? request.fold : 0);
  bool fits = narrower.layers().size() == network.layers().size() && modes.extent(0) > 0;
  for (std::size_t l = 0; l < network.layers().size() && fits; ++l)
    fits = narrower.layers()[l].units <= network.layers()[l].units;
  require(fits, "a network cannot grow from that one");
  job.smaller = {narrower, modes.matrix(Record::kAny, narrower.weight_count()).row(0)};
  return job;
}

Fit mixed(const Request& request, const Problem& problem, std::vector<Mode> modes) {
  const Index count = modes.size(), q = problem.network.weight_count(),
              d = problem.network.outputs();
  Vector objectives(count);
  Matrix covariances(count, d * d), thetas(count, q);
  for (Index m = 0; m < count; ++m) {
    objectives[m] = modes[m].objective;
    covariances.row(m) = flattened(modes[m].covariance);
    thetas.row(m) = modes[m].theta;
  }
  const Vector shares = log_shares(objectives, covariances, d).array().exp();
  Fit fit{nullptr, 0, thetas};
  Members members;
  for (Index m = 0; m < count; ++m) {
    Mode& mode = modes[m];
    mode.precisions.setConstant(q, problem.decay);
    const bool matters = !request.is_fold() || shares[m] >= kLeastShare;
    mode.posterior = matters ? posterior_at(problem, mode) : WeightCovariance{Matrix(q, 0)};
    if (!mode.converged) fit.unconverged_share += shares[m];
    members.push_back(
        std::make_shared<NetworkMember>(request.training.inputs, problem.network, std::move(mode)));
  }
  fit.predictor = mixture_of(members, shares, law_of(problem.noise.freedom, problem.table->rows()));
  return fit;
}

}  // namespace

std::vector<Fit> fit(const std::vector<const Request*>& requests) {
  std::vector<std::optional<SearchJob>> made(requests.size());
  for_each(requests.size(), [&](Index r) { made[r] = job_for(*requests[r]); }, 0);
  std::vector<SearchJob> jobs;
  for (auto& job : made) jobs.push_back(std::move(*job));
  auto modes = search(jobs);
  std::vector<Fit> fits(jobs.size());
  for_each(jobs.size(),
           [&](Index r) { fits[r] = mixed(*requests[r], jobs[r].problem, std::move(modes[r])); });
  return fits;
}

WarmScores warm_scores(const Training& training, const Record& settings, const RowLists& left_out,
                       const RowLists& scored) {
  const Problem problem = problem_of(settings, training.x, training.y, training.weights);
  const Matrix modes = settings["modes"].matrix(Record::kAny, problem.network.weight_count());
  const Index count = modes.rows(), d = problem.network.outputs(), entries = scored.rows.size();
  require(count > 0, "there is no mode to refit");
  std::vector<HeldOut> refits(count);
  for_each(count, [&](Index m) {
    refits[m] = hold_out({problem, modes.row(m), left_out, scored, settings["newton"].flag(),
                          settings["shortcuts"].flag()});
  });
  WarmScores result{training.y(scored.rows, all), Vector(entries), Vector::Zero(scored.lists())};
  const double total_weight = training.weights.sum();
  Vector objectives(count), densities(count);
  Matrix covariances(count, d * d), errors(count, d);
  for (Index f = 0; f < scored.lists(); ++f) {
    for (Index m = 0; m < count; ++m) {
      objectives[m] = refits[m].objective[f];
      covariances.row(m) = refits[m].covariance.col(f);
    }
    const Vector logs = count > 1 ? log_shares(objectives, covariances, d) : Vector::Zero(1);
    const Vector shares = logs.array().exp();
    const Law law =
        law_of(problem.noise.freedom, total_weight - training.weights(left_out[f]).sum());
    for (Index m = 0; m < count; ++m)
      result.unconverged_shares[f] += refits[m].converged[f] ? 0 : shares[m];
    covariances *= law.inflation;
    for (Index e = scored.begin(f); e < scored.ends[f]; ++e) {
      for (Index m = 0; m < count; ++m) errors.row(m) = refits[m].residuals.col(e);
      densities = logs + log_student(errors, covariances, law.freedom);
      const double peak = errors.hasNaN() ? kNaN : densities.maxCoeff();
      result.log_densities[e] =
          std::isfinite(peak) ? peak + std::log((densities.array() - peak).exp().sum()) : peak;
      result.mean.row(e) += shares.transpose().lazyProduct(errors);
    }
  }
  return result;
}

}  // namespace mlpselect::conjugate
