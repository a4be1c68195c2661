#include "core/engines/evidence.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/random.hpp"
#include "core/engines/evidence_fitter.hpp"
#include "core/engines/race.hpp"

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

// From random_weights(), the ensemble's test RMSE was 0.95 to 1.12 times this one's, 1.02 in
// geometric mean (7 tables, 4 splits, networks of 8 and of 12 + 8 units, 6 starts).
Mode first_estimates(const Network& network, double steepness, Random random) {
  const Index q = network.weight_count(), d = network.outputs();
  Mode start{Vector(q), kInfinity, kFirstNoise * Matrix::Identity(d, d)};
  start.precisions.setOnes(q);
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

Mode climb_from_start(const SearchJob& job, Index start) {
  const Network& network = job.problem.network;
  Mode estimates = first_estimates(network, steepness_of_start(start), Random(job.seed, start));
  Schedule schedule = network.is_linear() ? kLinear : kFromScratch;
  if (job.screening) {
    estimates = EvidenceFitter(*job.screening).climb(estimates, schedule);
    schedule = kAfterScreening;
  }
  EvidenceFitter fitter(job.problem);
  Mode mode = fitter.climb(estimates, schedule);
  if (job.new_inputs) mode.prediction = fitter.predict(*job.new_inputs);
  return mode;
}

}  // namespace

std::vector<std::vector<Mode>> maximise_evidence(const std::vector<SearchJob>& jobs, Team& team) {
  std::vector<Race> races;
  for (const SearchJob& job : jobs) {
    // The modes are averaged, so the starts stay independent.
    const Index starts = job.problem.network.is_linear() ? 1 : job.starts;
    races.push_back({job.problem.network.weight_count(), starts, starts,
                     [&job](Index start, const Mode*) { return climb_from_start(job, start); }});
  }
  auto modes = run_races(races, team, 1);
  team.for_each(jobs.size(), 0, [&](Index j) {
    std::stable_sort(modes[j].begin(), modes[j].end(),
                     [](const Mode& a, const Mode& b) { return a.log_evidence > b.log_evidence; });
    merge_modes(modes[j], jobs[j].problem, jobs[j].max_modes);
  });
  return modes;
}

}  // namespace mlpselect
