#include "core/models/conjugate/search.hpp"

#include <algorithm>

#include "core/base/parallel.hpp"
#include "core/solvers/descent.hpp"
#include "core/solvers/starts.hpp"

namespace mlpselect {
namespace {

// Starts run in rounds, and may build on the best of the earlier rounds.
constexpr Index kMostRounds = 8, kLeastRound = 3;
constexpr double kShareRedrawn = 0.85;  // of the starts after the first round
constexpr double kShareLeaning = 0.75;  // of those that build on a fit; all new ones lean
// A mode this far above the best in F has exp(-2 * 10) of its share: too little to matter,
// even after a held-out row has shifted the balance.
constexpr double kNegligibleGap = 10;

const Problem& screening_problem(const SearchJob& job) {
  return job.screening ? *job.screening : job.problem;
}

Start draw_start(const SearchJob& job, Index number, const Mode* leader) {
  const Network& network = job.problem.network;
  Random random(job.seed, number);
  Start start{&screening_problem(job), {}, leader ? leader->objective + kNegligibleGap : kInfinity};
  const bool redraws = leader && random.uniform() < kShareRedrawn, grows = !leader && job.smaller;
  if (redraws) {
    redraw_unit(network, start.theta = leader->theta, random);
  } else if (grows) {
    start.theta = grown_weights(network, job.smaller->first, job.smaller->second, random);
  } else {
    start.theta = random_weights(network, random);
  }
  if (network.outputs() > 1 && (!(redraws || grows) || random.uniform() < kShareLeaning))
    start.leaning = leaning_covariance(network.outputs(), random);
  return start;
}

// Given starts make a round of their own, the first.
void add_round(const SearchJob& job, Index round, const std::vector<Mode>& fits,
               std::vector<Start>& starts) {
  if (job.problem.network.is_linear()) return;
  if (!job.given_starts.empty() && round-- == 0) {
    for (const Vector& theta : job.given_starts)
      starts.push_back({&screening_problem(job), theta, kInfinity, {}, true});
    return;
  }
  const auto leader = std::min_element(fits.begin(), fits.end(), [](const Mode& a, const Mode& b) {
    return a.objective < b.objective;
  });
  const Index width = std::max(kLeastRound, (job.starts + kMostRounds - 1) / kMostRounds);
  for (Index s = round * width; s < std::min((round + 1) * width, job.starts); ++s)
    starts.push_back(draw_start(job, s, fits.empty() ? nullptr : &*leader));
}

void keep_best(std::vector<Mode>& fits, const Problem& problem, Index most) {
  if (fits.empty()) fits.push_back({Vector::Zero(problem.network.weight_count())});
  std::stable_sort(fits.begin(), fits.end(),
                   [](const Mode& a, const Mode& b) { return a.objective < b.objective; });
  while (fits.back().objective > fits.front().objective + kNegligibleGap) fits.pop_back();
  merge_modes(fits, problem, most);
}

}  // namespace

std::vector<std::vector<Mode>> search(const std::vector<SearchJob>& jobs) {
  std::vector<std::vector<Mode>> modes(jobs.size());
  for (Index round = 0; round <= kMostRounds; ++round) {
    std::vector<Start> starts;
    std::vector<std::size_t> owners;
    for (std::size_t j = 0; j < jobs.size(); ++j) {
      add_round(jobs[j], round, modes[j], starts);
      owners.resize(starts.size(), j);
    }
    if (starts.empty()) break;
    std::vector<std::optional<Mode>> fits;
    for_each(1, [&](Index) { fits = screen(starts); }, 1.0 / (kMostRounds + 2 - round));
    for (std::size_t s = 0; s < starts.size(); ++s) {
      if (fits[s]) modes[owners[s]].push_back(std::move(*fits[s]));
    }
  }
  for_each(jobs.size(), [&](Index j) {
    const SearchJob& job = jobs[j];
    keep_best(modes[j], screening_problem(job), job.max_modes);
    for_each(modes[j].size(), [&](Index m) {
      Minimiser minimiser(job.problem);
      polish(minimiser, modes[j][m]);
    });
    keep_best(modes[j], job.problem, job.max_modes);
  });
  return modes;
}

}  // namespace mlpselect
