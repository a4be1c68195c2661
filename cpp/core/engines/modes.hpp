// What a search is asked, and what it finds.
#pragma once

#include <cstdint>
#include <optional>

#include "core/posterior/prediction.hpp"

namespace mlpselect {

struct SearchJob {
  Problem problem;
  std::optional<Problem> screening;  // some of the rows, on which the starts do most of their work
  Index starts;                      // the random ones
  Index max_modes;
  std::uint64_t seed;
  std::optional<Matrix> new_inputs;       // for each mode to predict
  std::vector<Vector> given_starts = {};  // for search() to try first
};

struct Mode {
  Vector theta;
  double objective = kInfinity;
  Matrix covariance = {};  // of the noise
  bool converged = false;
  Index times_reached = 1;
  Prediction prediction = {};

  // Only where the evidence is maximised.
  Vector precisions = {};  // one for each weight
  double log_evidence = 0;
  double effective_weights = 0;
};

// Of `fits`, best first, keeps the first of each of the first `most` distinct functions. Swapping
// units or flipping their signs leaves the function as it was, so fitted values are compared.
void merge_modes(std::vector<Mode>& fits, const Problem& problem, Index most);

}  // namespace mlpselect
