// The maximum-likelihood fits of 1, 2, ... hidden units within a set of weights.
#pragma once

#include "core/solvers/modes.hpp"
#include "core/solvers/weight_set.hpp"

namespace mlpselect {

struct LadderJob {
  Problem largest;  // one hidden layer, no decay
  WeightSet set;
  Index starts;  // for each size
  std::uint64_t seed;
};

// The best fit of each size, smallest first. The objective never rises from one to
// the next.
std::vector<Mode> climb_ladder(const LadderJob& job);

}  // namespace mlpselect
