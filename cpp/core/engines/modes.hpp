// Swapping units or flipping their signs leaves the function as it was, so fits are grouped into
// classes by their fitted values, never by their weights.
#pragma once

#include <vector>

#include "core/posterior/prediction.hpp"

namespace mlpselect {

// A class this far above the best in F has exp(-2 * 10) of its weight: too little to matter,
// even after a held-out row has shifted the balance.
constexpr double kNegligibleGap = 10;

// Two fits are one class when their fitted values differ by less than this, as a root mean square
// in units of the noise.
constexpr double kSameFunction = 0.05;

struct Mode {
  Vector theta;
  double objective = 0;
  bool converged = false;
  Index times_reached = 1;
  Matrix covariance = {};  // of the noise
  Prediction prediction = {};
};

// Keeps the best fit of each of the best `most` classes within reach, best first.
void group_into_classes(std::vector<Mode>& fits, const Problem& problem, Index most);

}  // namespace mlpselect
