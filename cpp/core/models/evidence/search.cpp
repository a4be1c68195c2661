#include "core/models/evidence/search.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/parallel.hpp"
#include "core/base/random.hpp"
#include "core/models/evidence/fitter.hpp"

namespace mlpselect {
namespace {

// Each damped step costs a factorisation. The brief pace makes one serve the whole round.
constexpr Pace kThorough{4, 4, 5, 0.1}, kBrief{1, 6, 3, 0.3};
constexpr Schedule kFromScratch{40, 4, kThorough};
constexpr Schedule kAfterScreening{6, 0, kThorough};
constexpr Schedule kLinear{200, 0, kThorough};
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

Mode climb_from_start(const Problem& problem, const std::optional<Problem>& screening, Index start,
                      std::uint64_t seed, bool is_brief) {
  Mode estimates = first_estimates(problem.network, steepness_of_start(start), Random(seed, start));
  Schedule schedule = problem.network.is_linear() ? kLinear : kFromScratch;
  if (is_brief && !problem.network.is_linear()) schedule.pace = kBrief;
  if (screening) {
    estimates = EvidenceFitter(*screening).climb(estimates, schedule);
    schedule = kAfterScreening;
  }
  return EvidenceFitter(problem).climb(estimates, schedule);
}

}  // namespace

std::vector<Mode> maximise_evidence(const Problem& problem, const std::optional<Problem>& screening,
                                    Index starts, Index max_modes, std::uint64_t seed,
                                    bool is_brief) {
  // The modes are averaged, so the starts stay independent.
  std::vector<Mode> modes(problem.network.is_linear() ? 1 : starts);
  for_each(modes.size(),
           [&](Index s) { modes[s] = climb_from_start(problem, screening, s, seed, is_brief); });
  std::stable_sort(modes.begin(), modes.end(),
                   [](const Mode& a, const Mode& b) { return a.log_evidence > b.log_evidence; });
  merge_modes(modes, problem, max_modes);
  return modes;
}

}  // namespace mlpselect
