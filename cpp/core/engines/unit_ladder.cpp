#include "core/engines/unit_ladder.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/engines/starts.hpp"
#include "core/solvers/minimiser.hpp"

namespace mlpselect {
namespace {

// A size missed by the search makes the next one look needed, so each size starts from its
// neighbours' fits as well as at random: upwards by adding a unit, downwards by removing one.
class Ladder {
 public:
  Ladder(const LadderJob& job, Team& team, double share);
  std::vector<Rung> climb();

 private:
  // Starts run in waves and see only the earlier waves' best, so threads cannot change the result.
  static constexpr Index kStartsAtOnce = 8;
  // A start runs in legs, and is dropped if kLegsAhead more at its pace would not beat the best.
  static constexpr Index kStepsInLeg = 10, kMostLegs = 30, kLegsAhead = 5;
  static constexpr double kRankingTolerance = 1e-2;

  using Begin = std::function<void(Index, Minimiser&)>;

  void search_size(Index units);
  void begin_search(Index units, Index start, Minimiser& minimiser) const;
  void inherit_from_below(Index units);
  void compete(Index units, Index starts, double share, const Begin& begin);
  void polish(Index units);

  Vector with_unit(const Vector& theta, Index units, Random& random) const;
  Vector without_unit(const Vector& theta, Index units, Index unit) const;

  const Problem& problem(Index units) const { return problems_[units - 1]; }
  Rung& best(Index units) { return rungs_[units - 1]; }
  const Rung& best(Index units) const { return rungs_[units - 1]; }
  Random stream(Index units, Index start) const {
    return Random(job_.seed, static_cast<std::uint64_t>(units) << 32 | start);
  }

  const LadderJob& job_;
  Team& team_;
  const Index inputs_, outputs_, most_units_;
  const double share_of_unit_;  // a size's work grows about as its units do
  std::vector<Problem> problems_;
  std::vector<Rung> rungs_;
};

Ladder::Ladder(const LadderJob& job, Team& team, double share)
    : job_(job),
      team_(team),
      inputs_(job.largest.network.inputs()),
      outputs_(job.largest.network.outputs()),
      most_units_(job.largest.network.layers().front().units),
      share_of_unit_(share * 2 / static_cast<double>(most_units_ * (most_units_ + 1))),
      problems_(most_units_, job.largest),
      rungs_(most_units_) {
  for (Index units = 1; units <= most_units_; ++units) {
    problems_[units - 1].network =
        Network({inputs_, units, outputs_}, job.largest.network.activation());
  }
}

std::vector<Rung> Ladder::climb() {
  for (Index units = 1; units <= most_units_; ++units) {
    if (units > 1) inherit_from_below(units);
    search_size(units);
  }
  for (Index units = most_units_ - 1; units >= 1; --units) {
    compete(units, units + 1, 0, [&](Index unit, Minimiser& minimiser) {
      minimiser.start_at(without_unit(best(units + 1).theta, units + 1, unit));
    });
  }
  team_.for_each(most_units_, 0, [&](Index i) { polish(most_units_ - i); });
  for (Index units = 2; units <= most_units_; ++units) {
    if (best(units).objective <= best(units - 1).objective) continue;
    inherit_from_below(units);
    team_.for_each(1, 0, [&](Index) { polish(units); });
  }
  return rungs_;
}

// The new unit is silent, so this is the smaller fit's function, and has its objective.
void Ladder::inherit_from_below(Index units) {
  Random random = stream(units, job_.starts);
  best(units) = {with_unit(best(units - 1).theta, units - 1, random), best(units - 1).objective};
}

void Ladder::search_size(Index units) {
  for (Index first = 0; first < job_.starts; first += kStartsAtOnce) {
    const Index count = std::min(kStartsAtOnce, job_.starts - first);
    compete(units, count, share_of_unit_ * units * count / job_.starts,
            [&](Index i, Minimiser& minimiser) { begin_search(units, first + i, minimiser); });
  }
}

// In turn: the smaller fit and a new unit; random weights; the best fit with one unit replaced.
void Ladder::begin_search(Index units, Index start, Minimiser& minimiser) const {
  Random random = stream(units, start);
  if (units > 1 && start % 3 == 0) {
    return minimiser.start_at(with_unit(best(units - 1).theta, units - 1, random));
  }
  if (start >= kStartsAtOnce && start % 3 == 2) {
    const Vector rest = without_unit(best(units).theta, units, random.below(units));
    return minimiser.start_at(with_unit(rest, units - 1, random));
  }
  const Vector theta = random_weights(problem(units).network, random);
  if (outputs_ == 1) return minimiser.start_at(theta);
  minimiser.start_after_steps_under(leaning_covariance(outputs_, random), theta, kStepsInLeg);
}

void Ladder::compete(Index units, Index starts, double share, const Begin& begin) {
  std::vector<Rung> fits(starts);
  team_.for_each(starts, share, [&](Index start) {
    Minimiser minimiser(problem(units), &job_.set);
    begin(start, minimiser);
    const Point& point = minimiser.point();
    for (Index leg = 0; leg < kMostLegs; ++leg) {
      const double before = point.value;
      if (minimiser.minimise(kStepsInLeg, kRankingTolerance).converged) break;
      if (!(point.value - kLegsAhead * (before - point.value) < best(units).objective)) break;
    }
    fits[start] = {point.theta, point.value};
  });
  for (Rung& fit : fits) {
    if (best(units).theta.size() == 0 || fit.objective < best(units).objective) {
      best(units) = std::move(fit);
    }
  }
}

void Ladder::polish(Index units) {
  Minimiser minimiser(problem(units), &job_.set);
  minimiser.start_at(best(units).theta);
  const bool converged = minimiser.minimise().converged;
  // The minimum guards against rounding only: an inherited fit is summed in another order.
  best(units) = {minimiser.point().theta, std::min(minimiser.point().value, best(units).objective),
                 converged, minimiser.point().noise.covariance()};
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

std::vector<Rung> climb_ladder(const LadderJob& job, Team& team, double share) {
  return Ladder(job, team, share).climb();
}

}  // namespace mlpselect
