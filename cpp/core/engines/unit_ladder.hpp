// The maximum-likelihood fits of 1, 2, ... hidden units within a set of weights.
#pragma once

#include "core/base/parallel.hpp"
#include "core/engines/modes.hpp"
#include "core/solvers/weight_set.hpp"

namespace mlpselect {

struct LadderJob {
  Problem largest;  // one hidden layer, no decay
  WeightSet set;
  Index starts;  // for each size
  std::uint64_t seed;
};

// For each job, the best fit of each size, smallest first. The objective never rises from one to
// the next. A job's result depends on nothing but the job.
std::vector<std::vector<Mode>> climb_ladders(const std::vector<LadderJob>& jobs, Team& team);

}  // namespace mlpselect
