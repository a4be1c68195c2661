#include "core/models/evidence/model.hpp"

#include "core/base/parallel.hpp"
#include "core/models/evidence/search.hpp"
#include "core/models/network_member.hpp"

namespace mlpselect::evidence {
namespace {

constexpr Index kScreeningRowsPerWeight = 4;
// The predictive covariance is itself uncertain, so its tails are a little heavy.
constexpr double kFreedom = 16, kReach = 2;
// A mode's log evidence is divided by this much for each effective weight, since the Laplace
// approximation's error grows with them. Failed starts drop out, and the rest count about equally.
constexpr double kTemperature = 0.3;
// Over six modes these give a variance to within about 12%.
constexpr Index kDrawsOfASlimFit = 24;
// The prior variance of the weights that stand, at zero, for the other outputs.
constexpr double kNoVariance = 1e-30;

struct Ensemble {
  Network network;
  std::vector<Mode> modes;
  Vector shares;

  Members members(const Inputs& inputs) const {
    Members each;
    for (const Mode& mode : modes)
      each.push_back(std::make_shared<NetworkMember>(inputs, network, mode));
    return each;
  }
};

Law law_of(const Record& settings) {
  const double freedom = settings["noise_freedom"].number_or(kInfinity);
  return {freedom, std::min(freedom, kFreedom), 1, true, kReach};
}

Ensemble fit_ensemble(const Request& request, const Matrix& x, const Matrix& y,
                      const Vector& weights) {
  const Record& settings = request.settings;
  const Problem problem = problem_of(settings, x, y, weights);
  const Index starts = settings[request.is_fold() ? "fold_starts" : "starts"].whole(),
              most = settings["max_modes"].whole();
  require(starts > 0 && most > 0, "a search needs a start and a mode");
  const auto screening = screening_of(problem, kScreeningRowsPerWeight, request.seed);
  Ensemble found{problem.network,
                 maximise_evidence(problem, screening, starts, most, request.seed,
                                   settings["is_brief"].flag()),
                 {}};
  const double temperature = std::max(1.0, kTemperature * found.modes[0].effective_weights);
  found.shares.resize(found.modes.size());
  for_each(found.modes.size(), [&](Index m) {
    Mode& mode = found.modes[m];
    found.shares[m] = static_cast<double>(mode.times_reached) *
                      std::exp((mode.log_evidence - found.modes[0].log_evidence) / temperature);
    mode.posterior = posterior_at(problem, mode);
    if (!settings["slim"].flag() || request.is_fold() || mode.theta.size() <= kDrawsOfASlimFit)
      return;
    Random random(0, m);
    mode.posterior = {draw_weights(mode.posterior, kDrawsOfASlimFit, random) /
                      std::sqrt(kDrawsOfASlimFit)};
  });
  found.shares /= found.shares.sum();
  return found;
}

// A geometric mean over the modes: each takes up a few idle inputs by chance, but seldom the same.
Vector log_input_sizes(const Ensemble& ensemble, const Training& training) {
  const Layer& layer = ensemble.network.layers()[0];
  if (!training.data || training.inputs->directions || layer.fan_in == 1) return {};
  const double least = std::log(1e-6);
  Vector logs = Vector::Zero(layer.fan_in - 1),
         all_columns = Vector::Constant(training.data->x.cols(), least);
  for (Index m = 0; m < ensemble.shares.size(); ++m) {
    const auto weights = Matrix::Map(ensemble.modes[m].theta.data(), layer.fan_in, layer.units);
    const Vector sizes = weights.topRows(logs.size()).rowwise().norm();
    logs.array() +=
        ensemble.shares[m] * (sizes.array() / std::max(sizes.maxCoeff(), 1e-300)).log().max(least);
  }
  all_columns(training.inputs->columns) = logs;
  return all_columns;
}

// A network of one output as one of several, which predicts 0 for the others.
Mode widened(Mode mode, const Network& network, Index output, Vector deviations,
             const Matrix& correlation) {
  const Index last = network.output_layer().fan_in, shared = network.output_layer().first_weight;
  const auto padded = [&](const Matrix& values, double fill) {
    Matrix wide = Matrix::Constant(network.weight_count(), values.cols(), fill);
    wide.topRows(shared) = values.topRows(shared);
    wide.middleRows(shared + output * last, last) = values.bottomRows(last);
    return wide;
  };
  deviations[output] = std::sqrt(mode.covariance(0, 0));
  mode.covariance = with_deviations(correlation, deviations);
  mode.theta = padded(mode.theta, 0);
  mode.precisions = padded(mode.precisions, 1 / kNoVariance);
  auto& [factor, prior] = mode.posterior;
  factor = padded(factor, 0);
  if (prior.size() > 0) prior = padded(prior, kNoVariance);
  mode.log_evidence = mode.effective_weights = kNaN;
  return mode;
}

}  // namespace

Fit fit(const Request& request) {
  const Training& rows = request.training;
  Ensemble found = fit_ensemble(request, rows.x, rows.y, rows.weights);
  const double to_data_units =
      rows.data ? rows.weights.dot(rows.outputs.log_slope(rows.data->y(rows.rows, all))) : 0;
  double unconverged = 0;
  for (Index m = 0; m < found.shares.size(); ++m) {
    found.modes[m].log_evidence += to_data_units;
    unconverged += found.modes[m].converged ? 0 : found.shares[m];
  }
  return {mixture_of(found.members(rows.inputs), found.shares, law_of(request.settings)),
          unconverged, log_input_sizes(found, rows)};
}

Fit fit_each_output(const Request& request) {
  const Training& rows = request.training;
  const Index d = rows.y.cols();
  std::vector<std::optional<Ensemble>> alone(d);
  Matrix errors = -rows.y;
  Vector deviations = Vector::Zero(d);
  for_each(d, [&](Index o) {
    const IndexVector own = where(!rows.y.col(o).array().isNaN());
    const Vector weights = rows.weights(own);
    alone[o] =
        fit_ensemble(request, rows.x(own, all), rows.y.col(o)(own), weights / weights.mean());
    const Members members = alone[o]->members(rows.inputs);
    for (Index m = 0; m < alone[o]->shares.size(); ++m) {
      errors.col(o) += alone[o]->shares[m] * members[m]->means(rows.x);
      deviations[o] += alone[o]->shares[m] * members[m]->covariance(0, 0);
    }
    errors.col(o) /= deviations[o] = std::sqrt(deviations[o]);
  });
  const Matrix correlation = correlation_across_gaps(errors);
  Parts parts;
  for (Index o = 0; o < d; ++o) {
    Ensemble& own = *alone[o];
    own.network = network_of(request.settings, rows.x.cols(), d);
    for (Mode& mode : own.modes) mode = widened(mode, own.network, o, deviations, correlation);
    parts.push_back(mixture_of(own.members(rows.inputs), own.shares, law_of(request.settings)));
  }
  return {by_output(parts, Matrix::Identity(d, d))};
}

}  // namespace mlpselect::evidence
