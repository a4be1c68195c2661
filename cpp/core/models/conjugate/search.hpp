// The search over starting weights, under a fixed weight decay.
#pragma once

#include "core/solvers/modes.hpp"

namespace mlpselect {

struct SearchJob {
  Problem problem;
  std::optional<Problem> screening;  // some of the rows, on which the starts do most of their work
  Index starts;                      // besides the given ones
  Index max_modes;
  std::uint64_t seed;
  bool is_fold = false;
  std::vector<Vector> given_starts = {};  // near modes, such as those of folds
  // A fit of a narrower network to the same rows, from which the first starts are grown.
  std::optional<std::pair<Network, Vector>> smaller = {};
};

// For each job, its best modes, best first: at least one, though its objective may be infinite.
// The jobs advance together, but a result depends on nothing but its own job.
std::vector<std::vector<Mode>> search(const std::vector<SearchJob>& jobs);

}  // namespace mlpselect
