#include "core/lanes/descent.hpp"

#include <algorithm>
#include <deque>
#include <map>

#include "core/base/parallel.hpp"
#include "core/lanes/minimiser.hpp"

namespace mlpselect::lanes {
namespace {

// Beyond this the lanes' matrices outgrow a cache of 1 MB, and single precision finds poorer modes.
constexpr Index kMostWeights = 128;
constexpr Index kLeaningCycles = 4;
// By a start's origin: from random weights, from a fit with a new unit, and from near a mode.
constexpr Index kMostCycles[] = {24, 12, 6};
// The falls of F in one cycle at which a start is good enough to rank, and counts as converged.
constexpr double kRanked = 0.1, kConverged = 0.03;
// A start is dropped when so many more cycles at its pace would not reach its goal.
constexpr double kCyclesAhead = 8;

// One search's round, while it runs.
struct Round {
  Search* search;
  std::vector<Start> starts = {};
  std::vector<std::optional<Mode>> fits = {};
  std::size_t running = 0;
};

struct Lane {
  Round* round = nullptr;
  std::size_t number = 0;  // of its start
  Index cycles = 0;
  bool leans = false;
  double pace = 0;  // a moving mean of the falls
};

// Searches for networks of one shape. A lane takes the next start as soon as it is free, and a
// search adds its next round as soon as its last one is in, so that few lanes idle.
class Queue {
 public:
  explicit Queue(const std::vector<Search*>& searches)
      : minimiser_(searches[0]->problem().network, searches.back()->problem().table->rows()) {
    for (Search* search : searches) rounds_.push_back({search});
  }

  void run() {
    const simd::FlushedUnderflow flushed;
    while (fill_lanes()) {
      const Minimiser::Cycle cycle = minimiser_.cycle();
      for (int l = 0; l < kLanes; ++l) {
        if (lanes_[l].round) judge(l, cycle.value[l], cycle.fall[l], cycle.promised[l]);
      }
    }
  }

 private:
  void begin(Round& round) {
    round.starts = round.search->next_round(std::move(round.fits));
    round.fits.assign(round.running = round.starts.size(), std::nullopt);
    for (std::size_t s = 0; s < round.starts.size(); ++s) waiting_.push_back({&round, s});
  }

  // Whether any lane has work.
  bool fill_lanes() {
    while (begun_ < rounds_.size() && waiting_.size() < kSearchesAhead * kLanes)
      begin(rounds_[begun_++]);
    bool is_busy = false;
    for (int l = 0; l < kLanes; ++l) {
      Lane& lane = lanes_[l];
      if (!lane.round && !waiting_.empty()) {
        lane = waiting_.front();
        waiting_.pop_front();
        const Start& start = lane.round->starts[lane.number];
        lane.leans = start.leaning.rows() > 0;
        minimiser_.start(l, lane.round->search->problem(), start.theta, start.leaning,
                         start.origin == Start::kNearMode ? mlpselect::Minimiser::kWarmDamping : 0);
      }
      is_busy = is_busy || lane.round;
    }
    return is_busy;
  }

  void judge(int l, double value, double fall, double promised) {
    Lane& lane = lanes_[l];
    Round& round = *lane.round;
    const Start& start = round.starts[lane.number];
    ++lane.cycles;
    // A cycle whose steps all failed has no fall either, but its matrix promised one.
    const double left = fall > 0 ? fall : promised;
    if (lane.leans) {
      if (lane.cycles < kLeaningCycles && left > 1) return;
      lane.leans = false;
      return minimiser_.start(l, round.search->problem(), minimiser_.mode(l).theta, {}, 0);
    }
    lane.pace = lane.pace > 0 ? 0.6 * lane.pace + 0.4 * fall : fall;
    const bool is_lost =
        !std::isfinite(value) || (lane.cycles > 2 && value - kCyclesAhead * lane.pace > start.goal);
    const double tolerance = start.origin == Start::kNearMode ? kConverged : kRanked;
    if (!is_lost && !(left < tolerance) && lane.cycles < kMostCycles[start.origin]) return;
    if (!is_lost) round.fits[lane.number].emplace(minimiser_.mode(l)).converged = left < kConverged;
    lane = {};
    if (--round.running == 0) begin(round);
  }

  // Starts are drawn for this many fillings of the lanes, so that the last searches end together.
  static constexpr std::size_t kSearchesAhead = 16;

  Minimiser minimiser_;
  std::vector<Round> rounds_;
  std::size_t begun_ = 0;
  std::deque<Lane> waiting_;
  std::array<Lane, kLanes> lanes_;
};

}  // namespace

std::vector<Index> key_of(const Network& network) {
  std::vector<Index> key{static_cast<Index>(network.activation()), network.inputs()};
  for (const Layer& layer : network.layers()) key.push_back(layer.units);
  return key;
}

bool suits(const Problem& problem) {
  const bool is_plain =
      !(problem.noise.is_student() || problem.noise.is_known() || problem.table->has_gaps);
  return is_plain && !problem.network.is_linear() && problem.network.weight_count() <= kMostWeights;
}

void screen(std::vector<Search*> searches) {
  std::stable_sort(searches.begin(), searches.end(), [](const Search* a, const Search* b) {
    return a->problem().table->rows() < b->problem().table->rows();
  });
  std::map<std::vector<Index>, std::vector<Search*>> alike;
  for (Search* search : searches) {
    // Tables that share lanes are at most twice as long as each other.
    std::vector<Index> key = key_of(search->problem().network);
    key.push_back(std::ilogb(search->problem().table->rows()));
    alike[key].push_back(search);
  }
  std::vector<std::vector<Search*>> queues;
  for (const auto& [key, own] : alike) {
    Index starts = 0;
    for (const Search* search : own) starts += search->round_width();
    const Index count = own.size(),
                parts = std::min<Index>({count, team_size(), (starts + kLanes - 1) / kLanes});
    for (Index p = 0; p < parts; ++p)
      queues.emplace_back(own.begin() + count * p / parts, own.begin() + count * (p + 1) / parts);
  }
  for_each(queues.size(), [&](Index q) { Queue(queues[q]).run(); });
}

}  // namespace mlpselect::lanes
