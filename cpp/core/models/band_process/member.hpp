// A fitted band process of one pretreatment.
#pragma once

#include "core/models/member.hpp"

namespace mlpselect::band_process {

// Wide for a standardised output, so that the level is as good as free.
constexpr double kConstantVariance = 10;

// Output j's kernel is the sum of z z' column_variances[j], of Matern 5/2 kernels, and a constant.
struct Bands {
  Matrix column_variances;  // outputs x inputs
  Matrix projection;        // inputs x scores, which the Matern kernels read
  Matrix length_scales;     // kernels x scores
  Matrix bend_variances;    // outputs x kernels
  Matrix rows;              // the training spectra
  Matrix row_precisions;    // outputs x rows: 1 / noise variance, or 0 for a row without the output
};

// Conditioned on y, with NaN in its gaps. `noise` has each output's variance.
std::shared_ptr<const Member> conditioned(Inputs inputs, Bands bands, const Matrix& y,
                                          const Vector& noise);

}  // namespace mlpselect::band_process
