// The maximum-likelihood fits of 1, 2, ... hidden units within a set of weights.
#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "core/base/parallel.hpp"
#include "core/solvers/weight_set.hpp"

namespace mlpselect {

struct LadderJob {
  Problem largest;  // one hidden layer, no decay
  WeightSet set;
  Index starts;  // for each size
  std::uint64_t seed;
};

struct Rung {
  Vector theta;
  double objective = std::numeric_limits<double>::infinity();
  bool converged = false;
  Matrix covariance{};  // of the noise
};

// The best fit of each size, smallest first. The objective never rises from one to the next, and
// the result depends on nothing but the job. The work counts as `share` of the team's.
std::vector<Rung> climb_ladder(const LadderJob& job, Team& team, double share);

}  // namespace mlpselect
