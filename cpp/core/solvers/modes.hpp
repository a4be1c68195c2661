// What a search for a network's weights finds.
#pragma once

#include <cstdint>
#include <optional>

#include "core/network/laplace.hpp"

namespace mlpselect {

struct Mode {
  Vector theta;
  double objective = kInfinity;
  Matrix covariance = {};  // of the noise
  bool converged = false;
  Index times_reached = 1;
  Vector precisions = {};  // the prior's, one for each weight
  WeightCovariance posterior = {};

  // Only where the evidence is maximised.
  double log_evidence = kNaN;
  double effective_weights = kNaN;
};

// Of `fits`, best first, keeps the first of each of the first `most` distinct functions. Swapping
// units or flipping their signs leaves the function as it was, so fitted values are compared.
void merge_modes(std::vector<Mode>& fits, const Problem& problem, Index most);

}  // namespace mlpselect
