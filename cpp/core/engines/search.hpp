// The search over starting weights, under a fixed weight decay.
#pragma once

#include "core/base/parallel.hpp"
#include "core/engines/modes.hpp"

namespace mlpselect {

// For each job, its best modes, best first: at least one, though its objective may be infinite.
// A job's result depends on nothing but the job.
std::vector<std::vector<Mode>> search(const std::vector<SearchJob>& jobs, Team& team);

}  // namespace mlpselect
