// The rare levels of a category as one input for each output: the level's effect, shrunk towards
// the mean of all levels (target encoding by a mixed model).
#pragma once

#include "core/preprocess/input_map.hpp"

namespace mlpselect {

// Training rows, with their other inputs `z` and their outputs `y` standardised.
struct PoolingRows {
  const RowMatrix& table;  // encoded, with all rows
  const IndexVector& rows;
  IndexVector samples;
  const Matrix &z, &y;
  const Vector& weights;
};

// Each of `pools` lists the columns that mark one category's rare levels. Adds their effects to
// `map`, and returns the training rows' values of these new inputs. Those are learnt without the
// row's own sample, so a model trusts them no more than it should trust a new row's.
Matrix pool_levels(const Record::List& pools, const PoolingRows& training, InputMap& map);

}  // namespace mlpselect
