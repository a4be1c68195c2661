// What is expected of a process's hyperparameters before any output is seen.
#pragma once

#include "core/models/gaussian_process/kernel.hpp"

namespace mlpselect::gaussian_process {

// Gaussian, on the kernel's logs.
struct Prior {
  Form form;
  Vector centre;
  Matrix precision;      // with no entry between a free log and a fixed one
  Vector free;           // 1, or 0 for a log that stays where it starts
  double log_width = 0;  // of its volume over the plain prior's, so that their modes compare
};

// `given` has the logs that are fixed, and NaN for the others. `settings` may have the centre of
// the `length` scales, and the `noise` with its `noise_spread`.
Prior plain_prior(const Form& form, const Vector& given, Index rows, const Record& settings);

// The same for a simulator: the squared exponential, with noise that may fall to rounding.
Prior smooth_prior(Prior plain);

// For a form with ramps, on the rows that they were cut from.
Prior curved_prior(const Form& form, const Matrix& x);

}  // namespace mlpselect::gaussian_process
