#include "core/engines/evidence.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/random.hpp"
#include "core/engines/modes.hpp"

namespace mlpselect {
namespace {

constexpr Schedule kFromScratch{40, 4};
constexpr Schedule kAfterScreening{6, 0};
constexpr Schedule kLinear{200, 0};
constexpr double kFirstNoise = 0.05;
constexpr double kOutputBiasPrecision = 0.01;

// Gentle units suit smooth tables, and steep ones find fine structure. Steps of the golden ratio
// spread any number of starts evenly from 0.6 to 2.4.
double steepness_of_start(Index start) {
  return 0.6 * std::pow(4, std::fmod(0.4 + 0.618034 * start, 1));
}

Estimates first_estimates(const Network& network, double steepness, Random random) {
  const Index q = network.weight_count(), d = network.outputs();
  Estimates start{Vector(q), Vector::Ones(q), kFirstNoise * Matrix::Identity(d, d)};
  for (const Layer& layer : network.layers()) {
    const bool is_output = &layer == &network.output_layer();
    const double scale = (is_output ? 0.7 : steepness) / std::sqrt(layer.fan_in);
    for (Index j = 0; j < layer.weight_count(); ++j) {
      const Index place = layer.first_weight + j;
      const bool is_bias = (j + 1) % layer.fan_in == 0;
      start.theta[place] = (is_bias && !is_output ? steepness / 2 : scale) * random.normal();
      if (is_bias && is_output) start.precisions[place] = kOutputBiasPrecision;
      if (!is_bias && layer.first_weight == 0) start.precisions[place] /= steepness * steepness;
    }
  }
  return start;
}

EvidenceMode climb_from_start(const EvidenceJob& job, Index start) {
  const Network& network = job.problem.network;
  Estimates estimates =
      first_estimates(network, steepness_of_start(start), Random(job.seed, start));
  Schedule schedule = network.is_linear() ? kLinear : kFromScratch;
  if (job.screening) {
    estimates = EvidenceFitter(*job.screening).climb(estimates, schedule);
    schedule = kAfterScreening;
  }
  EvidenceFitter fitter(job.problem);
  EvidenceMode mode = fitter.climb(estimates, schedule);
  if (job.new_inputs) mode.prediction = fitter.predict(*job.new_inputs);
  return mode;
}

// Sorts the fits, and merges those that are the same function.
void keep_distinct(std::vector<EvidenceMode>& fits, const EvidenceJob& job) {
  std::stable_sort(fits.begin(), fits.end(),
                   [](const auto& a, const auto& b) { return a.log_evidence > b.log_evidence; });
  const Columns& row_weights = job.problem.table->row_weights;
  const double m = row_weights.to_matrix().sum();
  Columns difference(row_weights.rows(), job.problem.network.outputs());
  Noise noise(difference.rows(), difference.columns());
  std::vector<EvidenceMode> kept;
  for (EvidenceMode& fit : fits) {
    const auto twin = std::find_if(kept.begin(), kept.end(), [&](const EvidenceMode& known) {
      difference.assign(known.residuals - fit.residuals);
      const double mean_square = 2 * noise.fit({known.covariance}, difference, row_weights, m) / m;
      return mean_square < kSameFunction * kSameFunction;
    });
    if (twin != kept.end()) {
      ++twin->times_reached;
    } else if (static_cast<Index>(kept.size()) < job.max_modes) {
      kept.push_back(std::move(fit));
    }
  }
  fits = std::move(kept);
}

}  // namespace

std::vector<std::vector<EvidenceMode>> maximise_evidence(const std::vector<EvidenceJob>& jobs,
                                                         Team& team) {
  std::vector<std::vector<EvidenceMode>> modes(jobs.size());
  std::vector<std::pair<std::size_t, Index>> tasks;
  for (std::size_t j = 0; j < jobs.size(); ++j) {
    modes[j].resize(jobs[j].problem.network.is_linear() ? 1 : jobs[j].starts);
    for (std::size_t start = 0; start < modes[j].size(); ++start) tasks.emplace_back(j, start);
  }
  // Large tasks go first, so that small ones fill the gaps at the end.
  std::stable_sort(tasks.begin(), tasks.end(), [&](const auto& a, const auto& b) {
    return jobs[a.first].problem.network.weight_count() >
           jobs[b.first].problem.network.weight_count();
  });
  team.for_each(tasks.size(), 1, [&](Index t) {
    const auto [j, start] = tasks[t];
    modes[j][start] = climb_from_start(jobs[j], start);
  });
  for (std::size_t j = 0; j < jobs.size(); ++j) keep_distinct(modes[j], jobs[j]);
  return modes;
}

}  // namespace mlpselect
