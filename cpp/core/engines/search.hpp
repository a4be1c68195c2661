// The search over starting weights.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/base/parallel.hpp"
#include "core/engines/modes.hpp"

namespace mlpselect {

struct SearchJob {
  Problem problem;
  // The starts compete on this problem, which may hold only some of the rows.
  Problem screening;
  Index starts;
  Index max_modes;
  std::uint64_t seed;
  std::vector<Vector> given_starts;  // tried besides the random ones
  std::optional<Matrix> new_inputs;  // inputs of new rows, for each mode to predict
};

// For each job, its best classes, best first: at least one, though its objective may be infinite.
// A job's result depends on nothing but the job.
std::vector<std::vector<Mode>> search(const std::vector<SearchJob>& jobs, Team& team);

}  // namespace mlpselect
