// Warm refits: from the full-data weights, without each fold's rows in turn.
#pragma once

#include <vector>

#include "core/network/objective.hpp"

namespace mlpselect {

struct HeldOutJob {
  Problem problem;
  Vector theta;  // a mode of the whole table
  RowLists left_out;
  RowLists scored;
  bool newton;  // one Newton step stands in for the refit wherever it can be trusted
  bool takes_shortcuts = false;  // but only those that move U by about 0.01 or less
};

struct HeldOut {
  Matrix residuals;   // outputs x scored rows, in the order of the lists
  Matrix covariance;  // of the noise on each fold's training rows, flattened into a column
  Vector objective;
  IndexVector steps;  // zero where the Newton step stood in
  Eigen::Matrix<bool, Eigen::Dynamic, 1> converged;
};

HeldOut hold_out(const HeldOutJob& job);

}  // namespace mlpselect
