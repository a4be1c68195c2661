// PLS2: each score has the most covariance with what the earlier ones left of the outputs.
#pragma once

#include "core/base/types.hpp"

namespace mlpselect {

// Under the rows' weights, the scores (x - x_mean) rotations are uncorrelated and have variance 1.
struct Factors {
  Vector x_mean, y_mean;
  Matrix rotations;  // inputs x factors
  Matrix scores;     // of all rows, also those without weight
  Matrix loadings;   // factors x outputs
};

// A fit for each column of row weights, with `count` factors or as many as its rows allow. They
// advance together, so that cross-validation reads x once for all its folds.
std::vector<Factors> partial_least_squares(const Matrix& x, const Matrix& y, Matrix row_weights,
                                           Index count);

}  // namespace mlpselect
