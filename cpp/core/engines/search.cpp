#include "core/engines/search.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>
#include <mutex>
#include <numeric>

#include "core/engines/starts.hpp"
#include "core/solvers/minimiser.hpp"

namespace mlpselect {
namespace {

constexpr Index kLeastLag = 3;
constexpr Index kExplorers = 4;         // the first starts, which are all new
constexpr double kShareRedrawn = 0.85;  // of the others
constexpr double kShareLeaning = 0.75;  // of the redrawn starts; all new ones lean
constexpr Index kLeaningSteps = 7;

// A start runs in legs. It is dropped when kLegsAhead more like its last would leave it out of
// reach.
constexpr Index kLeg = 8;
constexpr double kLegsAhead = 6;
constexpr Index kMostScreeningSteps = 60;
constexpr double kGoal = 10;

// Enough to rank the starts. Only the kept classes go on to the problem's own tolerance.
constexpr double kScreeningTolerance = 0.03;

// The results of one job's starts. A start builds on the best of those at least `lag` places
// before it, and waits for them if it must. So several run at once, and yet the order in which
// they finish cannot matter.
class Race {
 public:
  explicit Race(const SearchJob& job)
      : fits_(job.given_starts.size() + (job.problem.network.is_linear() ? 1 : job.starts)),
        finished_(fits_.size()),
        lag_(std::max(kLeastLag, starts() / 16)) {}

  Index starts() const { return fits_.size(); }

  const Mode* leader_for(Index start) {
    const std::size_t seen = std::max<Index>(0, start + 1 - lag_);
    const Mode* leader = nullptr;
    wait_until([&] {
      const std::lock_guard lock(mutex_);
      if (seen < leaders_.size()) leader = leaders_[seen];
      return seen < leaders_.size();
    });
    return leader;
  }

  void finish(Index start, std::optional<Mode> fit) {
    const std::lock_guard lock(mutex_);
    fits_[start] = std::move(fit);
    finished_[start] = true;
    for (Index s = leaders_.size() - 1; s < starts() && finished_[s]; ++s) {
      const Mode* leader = leaders_.back();
      const bool leads = fits_[s] && (!leader || fits_[s]->objective < leader->objective);
      leaders_.push_back(leads ? &*fits_[s] : leader);
    }
  }

  std::vector<Mode> take_fits() {
    std::vector<Mode> fits;
    for (auto& fit : fits_) {
      if (fit) fits.push_back(std::move(*fit));
    }
    return fits;
  }

 private:
  std::mutex mutex_;
  std::vector<std::optional<Mode>> fits_;
  std::vector<bool> finished_;
  std::vector<const Mode*> leaders_{nullptr};  // of the first 0, 1, 2, ... starts
  Index lag_;
};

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

// Nothing, if the start was dropped.
std::optional<Mode> run_start(const SearchJob& job, Index start, const Mode* leader) {
  Minimiser minimiser(job.screening);
  begin_start(job, start, leader, minimiser);
  const double goal = leader ? leader->objective + kGoal : std::numeric_limits<double>::infinity();
  bool converged = false;
  for (Index steps = 0; steps < kMostScreeningSteps && !converged; steps += kLeg) {
    const double before = minimiser.point().value;
    converged = minimiser.minimise(kLeg, kScreeningTolerance).converged;
    const double after = minimiser.point().value;
    if (!(after - kLegsAhead * (before - after) < goal)) return std::nullopt;
  }
  return Mode{minimiser.point().theta, minimiser.point().value, converged};
}

void polish(const SearchJob& job, Mode& mode) {
  Minimiser minimiser(job.problem);
  minimiser.start_at(mode.theta, Minimiser::kWarmDamping);
  mode.converged = minimiser.minimise().converged;
  const Point& point = minimiser.point();
  mode.theta = point.theta;
  mode.objective = point.value;
  mode.covariance = point.noise.covariance();
  if (job.new_inputs) mode.prediction = predict(minimiser.objective(), point, *job.new_inputs);
}

struct Task {
  std::size_t job;
  Index index;
};

}  // namespace

std::vector<std::vector<Mode>> search(const std::vector<SearchJob>& jobs, Team& team) {
  constexpr double kShareOfStarts = 0.85;
  // Large tasks go first, so that small ones fill the gaps at the end.
  std::vector<std::size_t> largest_first(jobs.size());
  std::iota(largest_first.begin(), largest_first.end(), 0);
  std::stable_sort(largest_first.begin(), largest_first.end(), [&](auto a, auto b) {
    return jobs[a].problem.network.weight_count() > jobs[b].problem.network.weight_count();
  });

  std::deque<Race> races(jobs.begin(), jobs.end());
  std::vector<Task> tasks;
  for (const std::size_t j : largest_first) {
    for (Index start = 0; start < races[j].starts(); ++start) tasks.push_back({j, start});
  }
  std::stable_sort(tasks.begin(), tasks.end(), [](Task a, Task b) { return a.index < b.index; });
  team.for_each(tasks.size(), kShareOfStarts, [&](Index t) {
    const auto [j, start] = tasks[t];
    races[j].finish(start, run_start(jobs[j], start, races[j].leader_for(start)));
  });

  std::vector<std::vector<Mode>> classes(jobs.size());
  team.for_each(jobs.size(), 0, [&](Index j) {
    classes[j] = races[j].take_fits();
    if (classes[j].empty())
      classes[j].push_back({Vector::Zero(jobs[j].problem.network.weight_count())});
    group_into_classes(classes[j], jobs[j].screening, jobs[j].max_modes);
  });
  tasks.clear();
  for (const std::size_t j : largest_first) {
    for (std::size_t c = 0; c < classes[j].size(); ++c) tasks.push_back({j, static_cast<Index>(c)});
  }
  team.for_each(tasks.size(), 1 - kShareOfStarts, [&](Index t) {
    const auto [j, c] = tasks[t];
    polish(jobs[j], classes[j][c]);
  });
  team.for_each(jobs.size(), 0, [&](Index j) {
    group_into_classes(classes[j], jobs[j].problem, jobs[j].max_modes);
  });
  return classes;
}

}  // namespace mlpselect
