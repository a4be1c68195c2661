#include "core/engines/race.hpp"

#include <algorithm>
#include <deque>
#include <mutex>

#include "core/base/task_record.hpp"

namespace mlpselect {
namespace {

// A start runs in legs. It is dropped when kLegsAhead more like its last would not reach the goal.
constexpr Index kLeg = 8;
constexpr double kLegsAhead = 6;

class Standings {
 public:
  explicit Standings(const Race& race) : fits_(race.starts), finished_(race.starts) {}

  const Mode* leader_of_first(std::size_t starts) {
    const Mode* leader = nullptr;
    wait_until([&] {
      const std::lock_guard lock(mutex_);
      if (starts < leaders_.size()) leader = leaders_[starts];
      return starts < leaders_.size();
    });
    return leader;
  }

  void finish(Index start, std::optional<Mode> fit) {
    const std::lock_guard lock(mutex_);
    fits_[start] = std::move(fit);
    finished_[start] = true;
    for (std::size_t s = leaders_.size() - 1; s < fits_.size() && finished_[s]; ++s) {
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
};

}  // namespace

std::vector<std::vector<Mode>> run_races(const std::vector<Race>& races, Team& team, double share) {
  using Task = std::pair<std::size_t, Index>;
  std::vector<Task> tasks;
  for (std::size_t r = 0; r < races.size(); ++r) {
    for (Index start = 0; start < races[r].starts; ++start) tasks.emplace_back(r, start);
  }
  // The races take turns, `lag` starts each, so that a start seldom has to wait.
  const auto turn = [&](Task task) {
    return std::pair(task.second / races[task.first].lag, -races[task.first].weight_count);
  };
  std::stable_sort(tasks.begin(), tasks.end(), [&](Task a, Task b) { return turn(a) < turn(b); });

  std::deque<Standings> standings(races.begin(), races.end());
  team.for_each(tasks.size(), share, [&](Index t) {
    const auto [r, start] = tasks[t];
    const Task first_unseen{r, std::max<Index>(0, start + 1 - races[r].lag)};
    record_wait(
        [&](Index e) { return tasks[e].first == first_unseen.first && tasks[e] < first_unseen; });
    const Mode* leader = standings[r].leader_of_first(first_unseen.second);
    standings[r].finish(start, races[r].run_start(start, leader));
  });
  std::vector<std::vector<Mode>> fits;
  for (Standings& race : standings) fits.push_back(race.take_fits());
  return fits;
}

std::optional<Mode> screen(Minimiser& minimiser, double goal, Index most_steps, double tolerance) {
  const Point& point = minimiser.point();
  bool converged = false;
  for (Index steps = 0; steps < most_steps && !converged; steps += kLeg) {
    const double before = point.value;
    converged = minimiser.minimise(kLeg, tolerance).converged;
    if (!(point.value - kLegsAhead * (before - point.value) < goal)) return std::nullopt;
  }
  return Mode{point.theta, point.value, point.noise.covariance()};
}

void polish(Minimiser& minimiser, Mode& mode) {
  minimiser.start_at(mode.theta, Minimiser::kWarmDamping);
  mode.converged = minimiser.minimise().converged;
  mode.theta = minimiser.point().theta;
  mode.objective = minimiser.point().value;
  mode.covariance = minimiser.point().noise.covariance();
}

}  // namespace mlpselect
