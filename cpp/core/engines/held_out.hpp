// Warm refits: from the full-data weights, without each fold's rows in turn.
#pragma once

#include <vector>

#include "core/base/parallel.hpp"
#include "core/model/objective.hpp"

namespace mlpselect {

// Lists of row numbers, end to end: list f is rows[ends[f - 1]] up to rows[ends[f]].
struct RowLists {
  IndexVector rows;
  IndexVector ends;

  Index lists() const { return ends.size(); }
  Index begin(Index f) const { return f == 0 ? 0 : ends[f - 1]; }
  Index size(Index f) const { return ends[f] - begin(f); }
  const Index* list(Index f) const { return rows.data() + begin(f); }
};

struct HeldOutJob {
  Problem problem;
  Vector theta;  // a mode of the whole table
  RowLists left_out;
  RowLists scored;
  bool newton;  // one Newton step stands in for the refit wherever it can be trusted
};

struct HeldOut {
  Matrix residuals;   // outputs x scored rows, in the order of the lists
  Matrix covariance;  // of the noise on each fold's training rows, flattened into a column
  Vector objective;
  IndexVector steps;  // zero where the Newton step stood in
  Eigen::Matrix<bool, Eigen::Dynamic, 1> converged;
};

std::vector<HeldOut> hold_out(const std::vector<HeldOutJob>& jobs, Team& team);

}  // namespace mlpselect
