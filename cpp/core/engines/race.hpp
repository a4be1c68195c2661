// Runs the starts of every search. A start may build on the best of those at least `lag` places
// before it, and waits for them if it must. So several run at once, and yet the order in which
// they finish cannot matter.
#pragma once

#include "core/base/parallel.hpp"
#include "core/engines/modes.hpp"
#include "core/solvers/minimiser.hpp"

namespace mlpselect {

struct Race {
  Index weight_count;  // large networks go first, so that small ones fill the gaps at the end
  Index starts;
  Index lag;  // as many as `starts` makes them independent
  // Nothing, if the start was dropped. Until some start is seen, there is no leader.
  std::function<std::optional<Mode>(Index start, const Mode* leader)> run_start;
};

// Each race's fits, in the order of its starts. The work counts as `share` of the team's.
std::vector<std::vector<Mode>> run_races(const std::vector<Race>& races, Team& team, double share);

// Minimises just enough to rank a start. Nothing, once its pace shows that it will miss `goal`.
std::optional<Mode> screen(Minimiser& minimiser, double goal, Index most_steps, double tolerance);

// Goes on from a screened fit to the problem's own tolerance.
void polish(Minimiser& minimiser, Mode& mode);

}  // namespace mlpselect
