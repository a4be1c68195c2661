// Each input cut at its quantiles into ramps that rise by 1. With positive weights, an input's
// ramps add up to a monotone curve of it: a log, a threshold or a plateau.
#pragma once

#include "core/base/record.hpp"

namespace mlpselect {

class Ramps {
 public:
  Ramps() = default;
  // At most `most` for each column of `x`, and one between any two values if there are no more. A
  // column that would get under `fewest` gets none.
  Ramps(const Matrix& x, Index most, Index fewest = 1);
  // From a row for each: its input, its two knots and its mean. None from a null record.
  Ramps(const Record& record, Index inputs);
  Record record() const;

  Index count() const { return table_.rows(); }
  Index owner(Index ramp) const { return static_cast<Index>(table_(ramp, 0)); }
  double width(Index ramp) const { return table_(ramp, 2) - table_(ramp, 1); }

  // Rows x ramps, each less its mean over the training rows.
  Matrix values(const Matrix& x) const;
  // Their derivatives by their own inputs.
  Matrix slopes(const Matrix& x) const;

 private:
  // An input's first and last ramp go on for their own width again, and then stop.
  double floor(Index ramp) const { return ramp > 0 && owner(ramp - 1) == owner(ramp) ? 0 : -1; }
  double ceiling(Index ramp) const {
    return ramp + 1 < count() && owner(ramp + 1) == owner(ramp) ? 1 : 2;
  }
  auto unclipped(const Matrix& x, Index ramp) const {
    return (x.col(owner(ramp)).array() - table_(ramp, 1)) / width(ramp);
  }

  Matrix table_;
};

}  // namespace mlpselect
