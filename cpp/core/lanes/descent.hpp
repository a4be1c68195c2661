// Screens starts in lanes: as many fits at once as a register holds single-precision numbers.
#pragma once

#include "core/solvers/descent.hpp"

namespace mlpselect::lanes {

// Networks with the same key can share lanes.
std::vector<Index> key_of(const Network& network);

// Whether lanes can fit it, and are the faster way.
bool suits(const Problem& problem);

// Runs these searches to their ends, on the team's threads. Each problem must suit.
void screen(std::vector<Search*> searches);

}  // namespace mlpselect::lanes
