#include "core/engines/search.hpp"

#include <algorithm>

#include "core/engines/race.hpp"
#include "core/engines/starts.hpp"

namespace mlpselect {
namespace {

constexpr Index kLeastLag = 3;
constexpr Index kExplorers = 4;         // the first starts, which are all new
constexpr double kShareRedrawn = 0.85;  // of the others
constexpr double kShareLeaning = 0.75;  // of the redrawn starts; all new ones lean
constexpr Index kLeaningSteps = 7;

// Enough to rank the starts. Only the kept modes go on to the problem's own tolerance.
constexpr Index kScreeningSteps = 60;
constexpr double kScreeningTolerance = 0.03;
constexpr double kShareOfScreening = 0.85;  // of the whole work

// A mode this far above the best in F has exp(-2 * 10) of its share: too little to matter,
// even after a held-out row has shifted the balance.
constexpr double kNegligibleGap = 10;

const Problem& screening_problem(const SearchJob& job) {
  return job.screening ? *job.screening : job.problem;
}

void begin_start(const SearchJob& job, Index start, const Mode* leader, Minimiser& minimiser) {
  const Index given = static_cast<Index>(job.given_starts.size());
  if (start < given) return minimiser.start_at(job.given_starts[start]);

  const Network& network = job.problem.network;
  Random random(job.seed, start - given);
  if (network.is_linear()) return minimiser.start_at(Vector::Zero(network.weight_count()));
  const bool redraws = leader && start >= kExplorers && random.uniform() < kShareRedrawn;
  Vector theta = redraws ? leader->theta : random_weights(network, random);
  if (redraws) redraw_unit(network, theta, random);
  if (network.outputs() > 1 && (!redraws || random.uniform() < kShareLeaning)) {
    const Matrix covariance = leaning_covariance(network.outputs(), random);
    return minimiser.start_after_steps_under(covariance, theta, kLeaningSteps);
  }
  minimiser.start_at(theta);
}

Race screening_race(const SearchJob& job) {
  const Network& network = job.problem.network;
  const Index starts = job.given_starts.size() + (network.is_linear() ? 1 : job.starts);
  const auto run_start = [&job](Index start, const Mode* leader) {
    Minimiser minimiser(screening_problem(job));
    begin_start(job, start, leader, minimiser);
    const double goal = leader ? leader->objective + kNegligibleGap : kInfinity;
    return screen(minimiser, goal, kScreeningSteps, kScreeningTolerance);
  };
  return {network.weight_count(), starts, std::max(kLeastLag, starts / 8), run_start};
}

Race polishing_race(const SearchJob& job, const std::vector<Mode>& screened) {
  const auto run_start = [&](Index start, const Mode*) {
    Minimiser minimiser(job.problem);
    Mode mode = screened[start];
    polish(minimiser, mode);
    if (job.new_inputs)
      mode.prediction = predict(minimiser.objective(), minimiser.point(), *job.new_inputs);
    return mode;
  };
  const Index count = screened.size();
  return {job.problem.network.weight_count(), count, count, run_start};
}

void keep_best(std::vector<Mode>& fits, const Problem& problem, Index most) {
  if (fits.empty()) fits.push_back({Vector::Zero(problem.network.weight_count())});
  std::stable_sort(fits.begin(), fits.end(),
                   [](const Mode& a, const Mode& b) { return a.objective < b.objective; });
  while (fits.back().objective > fits.front().objective + kNegligibleGap) fits.pop_back();
  merge_modes(fits, problem, most);
}

}  // namespace

std::vector<std::vector<Mode>> search(const std::vector<SearchJob>& jobs, Team& team) {
  std::vector<Race> races;
  for (const SearchJob& job : jobs) races.push_back(screening_race(job));
  auto screened = run_races(races, team, kShareOfScreening);
  team.for_each(jobs.size(), 0, [&](Index j) {
    keep_best(screened[j], screening_problem(jobs[j]), jobs[j].max_modes);
    races[j] = polishing_race(jobs[j], screened[j]);
  });
  auto modes = run_races(races, team, 1 - kShareOfScreening);
  team.for_each(jobs.size(), 0,
                [&](Index j) { keep_best(modes[j], jobs[j].problem, jobs[j].max_modes); });
  return modes;
}

}  // namespace mlpselect
