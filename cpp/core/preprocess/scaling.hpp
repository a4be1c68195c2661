// Centring, scaling and power transforms that hold up at extreme magnitudes. NaN is a gap.
#pragma once

#include <optional>

#include "core/base/record.hpp"

namespace mlpselect {

struct Scaling {
  Vector centre, scale;

  Matrix operator()(const Matrix& x) const {
    return (x.rowwise() - centre.transpose()).array().rowwise() / scale.array().transpose();
  }
};

// Each column's mean and deviation (divisor n). One that is constant to rounding gets 0.
Scaling centre_and_scale(const Matrix& x);

// Rounds to 4e-9 of a deviation. A change of units moves the last bits of standardised values, and
// a search can amplify that into another mode. After rounding, it nearly always sees the same.
Matrix snapped(const Matrix& standardised);

// "none", "log", or "yeo-johnson" of y / unit with a power for each column.
struct Transform {
  std::string kind;
  Vector power, unit;

  static Transform from(const Record& record, Index columns);
  Record record() const;
  Matrix operator()(Matrix y) const;
  Matrix log_slope(Matrix y) const;
};

// `kinds` has one for all columns, or one for each. Yeo-Johnson takes the power under which a
// column is most nearly Gaussian.
Transform fit_transform(const Record::List& kinds, const Matrix& y);

// For inputs: a power for each clearly skewed column and 1 for the others, if any is skewed.
std::optional<Transform> fit_unskewing(const Matrix& x);

// From outputs in the data's units to the standardised values that a model is fitted to.
struct OutputMap {
  Transform transform;
  Scaling scaling;

  Matrix operator()(const Matrix& y) const { return scaling(transform(y)); }
  // What a density of standardised values gains, in logs, by becoming one of each row of y.
  Vector log_slope(const Matrix& y) const;
};

}  // namespace mlpselect
