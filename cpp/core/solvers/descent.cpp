#include "core/solvers/descent.hpp"

#include "core/base/parallel.hpp"

namespace mlpselect {
namespace {

// A start runs in legs. It is dropped when kLegsAhead more like its last would not reach the goal.
constexpr Index kLeg = 8;
constexpr double kLegsAhead = 6;
constexpr Index kLeaningSteps = 7;
// Enough to rank the starts. Only the kept modes go on to the problem's own tolerance.
constexpr Index kScreeningSteps = 60;
constexpr double kScreeningTolerance = 0.03;

}  // namespace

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

void screen(Search& search) {
  std::vector<std::optional<Mode>> fits;
  for (auto starts = search.next_round({}); !starts.empty(); starts = search.next_round(fits)) {
    const auto run = [&](Index s) {
      const auto& [theta, origin, goal, leaning] = starts[s];
      Minimiser minimiser(search.problem());
      if (leaning.rows() > 0) {
        minimiser.start_after_steps_under(leaning, theta, kLeaningSteps);
      } else {
        minimiser.start_at(theta, origin == Start::kNearMode ? Minimiser::kWarmDamping : 0);
      }
      fits[s] = screen(minimiser, goal, kScreeningSteps, kScreeningTolerance);
    };
    fits.resize(starts.size());
    for_each(starts.size(), run, 1.0 / (search.rounds_left() + 1));
  }
}

}  // namespace mlpselect
