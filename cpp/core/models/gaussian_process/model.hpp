// Gaussian processes: Matern 5/2 with a length scale for each input (ARD), one for each output.
// A process's `logs` are those of its length scales, its signal's deviation and its noise's.
#pragma once

#include "core/models/kinds.hpp"

namespace mlpselect::gaussian_process {

// All settings are optional:
//   length_scales       for each encoded column, or else each component, in its own units
//   signal_std, noise_std   for each output, in its units after any transform
//   is_light            for a fold that only checks: fewer rows in the search, and fewer draws
//   draws, exact_rows, inducing_rows   in place of the usual numbers
//   prior               the centre of the `length` scales, and the `noise` with its `noise_spread`
// The details are minus the log posterior of each output's mode.
Fit fit(const Request& request);

// Of `centres` and `constant_variance`, and of outputs x draws of the hyperparameters: their
// `logs`, the mean's `coefficients` and the `centre_weights`.
MemberReader read;

}  // namespace mlpselect::gaussian_process
