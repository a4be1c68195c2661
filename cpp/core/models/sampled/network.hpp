// The network whose weights are sampled: where each weight lies, and what draws of them predict.
//
// Tanh layers lead to a head with two columns for each output: its mean, and the log of its noise
// scale above a floor. A linear shortcut from the inputs adds to the means. With
// r = (y - mean) / scale, the vector (I + T) r is a standard multivariate Student variable, for a
// strictly lower triangular T.
#pragma once

#include <vector>

#include "core/models/member.hpp"
#include "core/preprocess/ramps.hpp"

namespace mlpselect::sampled {

// The log of a noise scale is kept within this of zero, so that its square fits a float.
constexpr double kLogScaleLimit = 15;

// Row-major from `first`: a row of `units` weights for each source, then a row of biases.
struct Layer {
  Index first, sources, units;

  Index end() const { return first + (sources + 1) * units; }
};

struct Layout {
  Layout(Index inputs, const std::vector<Index>& hidden, Index outputs);

  Index inputs, outputs;
  std::vector<Layer> layers;  // the head is the last
  Index shortcut;             // inputs x outputs, row-major
  Index coupling;             // T, row after row
  Index tail;                 // log(degrees of freedom - 2)
  Index size;
};

struct Draws {
  Layout layout;
  Matrix weights;  // a column for each draw
  Vector floors;   // of each output's noise scale
};

// What the first layer and the shortcut read: the inputs, and then any ramps of them.
Matrix with_ramps(const Matrix& z, const Ramps& ramps);

// Of the record's `hidden` widths.
Layout layout_of(const Record& record, Index inputs, Index outputs);

// For each output: rows x draws.
std::vector<Matrix> means(const Draws& draws, const Matrix& x);
// The mean and the covariance of those, and the mean of the draws' noise scale matrices.
Moments moments(const Draws& draws, const Matrix& x);

}  // namespace mlpselect::sampled
