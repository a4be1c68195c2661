#include "core/models/conjugate/search.hpp"

#include <algorithm>
#include <deque>
#include <utility>

#include "core/base/parallel.hpp"
#include "core/lanes/descent.hpp"
#include "core/solvers/starts.hpp"

namespace mlpselect {
namespace {

// Starts run in rounds, and may build on the best of the earlier rounds.
constexpr Index kMostRounds = 8, kLeastRound = 3;
// A fit to all rows has the lanes to itself. The widest have 16.
constexpr Index kRoundAloneInLanes = 16;
constexpr double kShareRedrawn = 0.85;  // of the starts after the first round
constexpr double kShareLeaning = 0.75;  // of those that build on a fit; all new ones lean
// The units of a fit that is too small stand in for several true ones each, and a new unit alone
// may not part them. So two starts in three are bolder: they shrink its weights, or redraw two
// units.
constexpr double kKeptOfTheWeights[] = {1, 0.4, 0.15};
// A mode this far above the best in F has exp(-2 * 10) of its share: too little to matter,
// even after a held-out row has shifted the balance.
constexpr double kNegligibleGap = 10;
// No row is held out of a fold's fit, so there a mode with exp(-2 * 4) is of no use.
constexpr double kNegligibleInAFold = 4;
// There two fits count as one mode if their F differs by less than screening leaves open.
constexpr double kSameInAFold = 0.05;

class ModeSearch final : public Search {
 public:
  explicit ModeSearch(const SearchJob& job)
      : is_in_lanes(lanes::suits(job.problem) &&
                    (job.is_fold || job.smaller || !job.given_starts.empty())),
        job_(job),
        starts_(job.problem.network.is_linear() ? 0 : job.starts) {}

  const Problem& problem() const override {
    return job_.screening ? *job_.screening : job_.problem;
  }

  Index round_width() const override {
    const Index least = is_in_lanes && !job_.is_fold ? kRoundAloneInLanes : kLeastRound;
    return std::max(least, (starts_ + kMostRounds - 1) / kMostRounds);
  }

  Index rounds_left() const override {
    return (starts_ - drawn_ + round_width() - 1) / round_width();
  }

  std::vector<Start> next_round(std::vector<std::optional<Mode>> fits) override {
    for (auto& fit : fits) {
      if (fit) modes_.push_back(std::move(*fit));
    }
    std::stable_sort(modes_.begin(), modes_.end(), is_lower);
    std::vector<Start> starts;
    if (!std::exchange(has_begun_, true)) {
      for (const Vector& theta : job_.given_starts) starts.push_back({theta, Start::kNearMode});
      if (!starts.empty()) return starts;
    }
    for (const Index end = std::min(drawn_ + round_width(), starts_); drawn_ < end; ++drawn_)
      starts.push_back(draw_start());
    if (starts.empty() && ends_in_lanes() && !std::exchange(is_finishing_, true))
      return unconverged();
    return starts;
  }

  // The best modes, polished on all of the job's rows.
  std::vector<Mode> finish() {
    keep_best(problem());
    // A fold's best mode may have met the limit of single precision, as it does without noise.
    const Index rough = ends_in_lanes() ? !modes_[0].converged : modes_.size();
    for_each(rough, [&](Index m) {
      Minimiser minimiser(job_.problem);
      polish(minimiser, modes_[m]);
    });
    if (rough > 0) keep_best(job_.problem);
    return std::move(modes_);
  }

  // A lone search from nothing needs many narrow rounds, which would leave most lanes idle.
  const bool is_in_lanes;

 private:
  static bool is_lower(const Mode& a, const Mode& b) { return a.objective < b.objective; }

  // Single precision is enough for a fold.
  bool ends_in_lanes() const { return is_in_lanes && job_.is_fold && !job_.screening; }

  Start draw_start() const {
    const Network& network = job_.problem.network;
    const Mode* leader = modes_.empty() ? nullptr : &modes_[0];
    Random random(job_.seed, drawn_);
    const bool redraws = leader && random.uniform() < kShareRedrawn,
               grows = !leader && job_.smaller;
    Start start{{}, redraws || grows ? Start::kWithNewUnit : Start::kRandom};
    if (leader) start.goal = leader->objective + kNegligibleGap;
    const Index boldness = drawn_ % std::size(kKeptOfTheWeights);
    if (redraws) {
      redraw_unit(network, start.theta = leader->theta, random);
      if (boldness > 0) redraw_unit(network, start.theta, random);
    } else if (grows) {
      start.theta = grown_weights(network, job_.smaller->first, job_.smaller->second, random);
      start.theta *= kKeptOfTheWeights[boldness];
    } else {
      start.theta = random_weights(network, random);
    }
    if (network.outputs() > 1 && (!(redraws || grows) || random.uniform() < kShareLeaning))
      start.leaning = leaning_covariance(network.outputs(), random);
    return start;
  }

  // Takes out the kept modes that have further to go, as starts.
  std::vector<Start> unconverged() {
    keep_best(problem());
    std::vector<Start> starts;
    for (const Mode& mode : std::exchange(modes_, {})) {
      mode.converged ? modes_.push_back(mode) : starts.push_back({mode.theta, Start::kNearMode});
    }
    return starts;
  }

  void keep_best(const Problem& on) {
    if (modes_.empty()) modes_.push_back({Vector::Zero(on.network.weight_count())});
    std::stable_sort(modes_.begin(), modes_.end(), is_lower);
    const bool is_final = ends_in_lanes() && is_finishing_;
    const double worst = modes_[0].objective + (is_final ? kNegligibleInAFold : kNegligibleGap);
    while (modes_.back().objective > worst) modes_.pop_back();
    if (!ends_in_lanes()) return merge_modes(modes_, on, job_.max_modes);
    const auto end = std::unique(modes_.begin(), modes_.end(), [](const Mode& a, const Mode& b) {
      return b.objective - a.objective < kSameInAFold;
    });
    modes_.resize(std::min<Index>(end - modes_.begin(), job_.max_modes));
  }

  const SearchJob& job_;
  const Index starts_;
  Index drawn_ = 0;
  bool has_begun_ = false, is_finishing_ = false;
  std::vector<Mode> modes_;
};

}  // namespace

std::vector<std::vector<Mode>> search(const std::vector<SearchJob>& jobs) {
  std::deque<ModeSearch> searches(jobs.begin(), jobs.end());
  std::vector<Search*> in_lanes, others;
  for (ModeSearch& each : searches) (each.is_in_lanes ? in_lanes : others).push_back(&each);
  const auto run = [&](Index s) { s == 0 ? lanes::screen(in_lanes) : screen(*others[s - 1]); };
  for_each(1 + others.size(), run, 0.8);
  std::vector<std::vector<Mode>> modes(jobs.size());
  for_each(jobs.size(), [&](Index j) { modes[j] = searches[j].finish(); });
  return modes;
}

}  // namespace mlpselect
