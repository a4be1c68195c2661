// Rows with only some outputs measured, under a known noise covariance C = L L'.
//
// A gap leaves the row's whitened residual free along that output's column of inverse(L). With R
// the projection that takes those directions away, the row's own whitener is M = R inverse(L), and
// M'M is the precision of its measured outputs alone. So filling in the residuals e as L M e, their
// expectation, gives the exact marginal misfit and gradient, and M J the exact normal matrix.
#pragma once

#include "core/linalg/columns.hpp"

namespace mlpselect {

class Gaps {
 public:
  explicit Gaps(const Table& table);

  // All that follows is for this covariance.
  void move_to(const Matrix& covariance);

  void fill(Columns& residuals);

  // out = scale * row o of M, for each row of block b.
  void scaled_whiteners(Index b, Index o, const double* scale, Out out) const;

  Matrix projection(Index row) const;  // R

  // For each row, log det C less that of its measured outputs.
  const Vector& log_determinants_lost() const { return lost_; }

 private:
  const Table& table_;
  Matrix covariance_, factor_;
  Columns whiteners_;  // M of each row, column after column
  Vector lost_;
  Matrix whitened_;
};

// One column, or no rows if the table has no gaps.
Columns count_gaps(const Table& table);

}  // namespace mlpselect
