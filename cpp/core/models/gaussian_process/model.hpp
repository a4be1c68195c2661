// Gaussian processes, one for each output. kernel.hpp has their covariance, and their `logs`.
#pragma once

#include "core/models/gaussian_process/kernel.hpp"
#include "core/models/kinds.hpp"

namespace mlpselect::gaussian_process {

// The most ramps in an input's curve. Twenty do no better, but the mean of two processes with
// different knots does.
constexpr Index kRamps[] = {8, 6};

// All settings are optional:
//   length_scales       for each encoded column, or else each component, in its own units
//   signal_std, noise_std   for each output, in its units after any transform
//   curves              whether each input gets a learned curve; then none of those is read
//   is_light            for a fold that only checks: fewer rows in the search, and fewer draws
//   draws, exact_rows, inducing_rows   in place of the usual numbers
//   prior               the centre of the `length` scales, and the `noise` with its `noise_spread`
// The details are minus the log posterior of each output's mode.
Fit fit(const Request& request);

// Of `centres`, `constant_variance`, any `ramps` and which outputs `are_smooth`, and of outputs x
// draws of the hyperparameters: their `logs`, the mean's `coefficients` and the `centre_weights`.
MemberReader read;

// Of one output of such a record.
Form form_in(const Record& record, Index output);

}  // namespace mlpselect::gaussian_process
