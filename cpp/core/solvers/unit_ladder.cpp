#include "core/solvers/unit_ladder.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/parallel.hpp"
#include "core/solvers/descent.hpp"
#include "core/solvers/starts.hpp"

namespace mlpselect {
namespace {

// A size missed by the search makes the next one look needed, so each size starts from its
// neighbours' fits as well as at random: upwards by adding a unit, downwards by removing one.
class Ladder {
 public:
  explicit Ladder(const LadderJob& job);
  std::vector<Mode> climb();

 private:
  static constexpr Index kRound = 8;  // starts that see the same leader
  static constexpr Index kLeaningSteps = 10;
  // Finer than search()'s: a spare unit's small gain is the very thing that is measured here.
  static constexpr Index kScreeningSteps = 300;
  static constexpr double kScreeningTolerance = 0.01;

  using Begin = std::function<void(Index start, const Mode& leader, Minimiser&)>;

  void begin_start(Index units, Index start, const Mode& leader, Minimiser& minimiser) const;
  void inherit_from_below(Index units);
  void compete(Index units, Index starts, double share, const Begin& begin);
  void polish_best(Index units);

  Vector with_unit(const Vector& theta, Index units, Random& random) const;
  Vector without_unit(const Vector& theta, Index units, Index unit) const;

  const Problem& problem(Index units) const { return problems_[units - 1]; }
  Mode& best(Index units) { return rungs_[units - 1]; }
  const Mode& best(Index units) const { return rungs_[units - 1]; }
  Random stream(Index units, Index start) const {
    return Random(job_.seed, static_cast<std::uint64_t>(units) << 32 | start);
  }

  const LadderJob& job_;
  const Index inputs_, outputs_, most_units_;
  std::vector<Problem> problems_;
  std::vector<Mode> rungs_;
};

Ladder::Ladder(const LadderJob& job)
    : job_(job),
      inputs_(job.largest.network.inputs()),
      outputs_(job.largest.network.outputs()),
      most_units_(job.largest.network.layers().front().units),
      problems_(most_units_, job.largest),
      rungs_(most_units_) {
  for (Index units = 1; units <= most_units_; ++units) {
    problems_[units - 1].network =
        Network({inputs_, units, outputs_}, job.largest.network.activation());
  }
}

std::vector<Mode> Ladder::climb() {
  best(1).theta.setZero(problem(1).network.weight_count());
  for (Index units = 1; units <= most_units_; ++units) {
    if (units > 1) inherit_from_below(units);
    // A size's work grows about as its units do.
    compete(units, job_.starts, 2.0 * units / ((most_units_ + units) * (most_units_ - units + 1)),
            [&](Index start, const Mode& leader, Minimiser& minimiser) {
              begin_start(units, start, leader, minimiser);
            });
  }
  for (Index units = most_units_ - 1; units >= 1; --units) {
    compete(units, units + 1, 0, [&](Index unit, const Mode&, Minimiser& minimiser) {
      minimiser.start_at(without_unit(best(units + 1).theta, units + 1, unit));
    });
  }
  for_each(most_units_, [&](Index i) { polish_best(most_units_ - i); });
  for (Index units = 2; units <= most_units_; ++units) {
    if (best(units).objective <= best(units - 1).objective) continue;
    inherit_from_below(units);
    polish_best(units);
  }
  return rungs_;
}

// The new unit is silent, so this is the smaller fit's function, and has its objective.
void Ladder::inherit_from_below(Index units) {
  Random random = stream(units, job_.starts);
  best(units) = {with_unit(best(units - 1).theta, units - 1, random), best(units - 1).objective};
}

// In turn: the smaller fit and a new unit; random weights; the best fit with one unit replaced.
void Ladder::begin_start(Index units, Index start, const Mode& leader, Minimiser& minimiser) const {
  Random random = stream(units, start);
  if (units > 1 && start % 3 == 0) {
    return minimiser.start_at(with_unit(best(units - 1).theta, units - 1, random));
  }
  if (start >= kRound && start % 3 == 2) {
    const Vector rest = without_unit(leader.theta, units, random.below(units));
    return minimiser.start_at(with_unit(rest, units - 1, random));
  }
  const Vector theta = random_weights(problem(units).network, random);
  if (outputs_ == 1) return minimiser.start_at(theta);
  minimiser.start_after_steps_under(leaning_covariance(outputs_, random), theta, kLeaningSteps);
}

void Ladder::compete(Index units, Index starts, double share, const Begin& begin) {
  for (Index first = 0; first < starts; first += kRound) {
    const Mode leader = best(units);
    std::vector<std::optional<Mode>> fits(std::min(kRound, starts - first));
    const auto run_start = [&](Index s) {
      Minimiser minimiser(problem(units), &job_.set);
      begin(first + s, leader, minimiser);
      fits[s] = screen(minimiser, leader.objective, kScreeningSteps, kScreeningTolerance);
    };
    for_each(fits.size(), run_start, share * fits.size() / starts);
    for (const auto& fit : fits) {
      if (fit && fit->objective < best(units).objective) best(units) = *fit;
    }
  }
}

void Ladder::polish_best(Index units) {
  Minimiser minimiser(problem(units), &job_.set);
  const double before = best(units).objective;
  polish(minimiser, best(units));
  // This guards against rounding only: an inherited fit is summed in another order.
  best(units).objective = std::min(best(units).objective, before);
}

// The new unit has no outgoing weights yet. It turns at a random row, with any steepness from
// gentle to nearly a step: a spare unit gains most as a step that cuts off a few rows.
Vector Ladder::with_unit(const Vector& theta, Index units, Random& random) const {
  const Index fan_in = inputs_ + 1, hidden = units * fan_in;
  Vector grown = Vector::Zero(theta.size() + fan_in + outputs_);
  grown.head(hidden) = theta.head(hidden);
  for (Index o = 0; o < outputs_; ++o) {
    const auto from = theta.segment(hidden + o * (units + 1), units + 1);
    auto to = grown.segment(hidden + fan_in + o * (units + 2), units + 2);
    to.head(units) = from.head(units);
    to[units + 1] = from[units];
  }
  auto weights = grown.segment(hidden, inputs_);
  for (double& weight : weights) weight = random.normal();
  weights *= 0.5 * std::pow(20, random.uniform()) / weights.norm();
  const Table& table = *job_.largest.table;
  const Index row = random.below(table.rows());
  for (Index a = 0; a < inputs_; ++a) grown[hidden + inputs_] -= weights[a] * table.inputs(row, a);
  return grown;
}

Vector Ladder::without_unit(const Vector& theta, Index units, Index unit) const {
  const Index fan_in = inputs_ + 1, hidden = units * fan_in;
  Vector pruned(theta.size() - fan_in - outputs_);
  for (Index j = 0, kept = 0; j < theta.size(); ++j) {
    const Index owner = j < hidden ? j / fan_in : (j - hidden) % (units + 1);
    if (owner != unit) pruned[kept++] = theta[j];
  }
  return pruned;
}

}  // namespace

std::vector<Mode> climb_ladder(const LadderJob& job) { return Ladder(job).climb(); }

}  // namespace mlpselect
