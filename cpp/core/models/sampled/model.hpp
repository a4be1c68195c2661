// Networks whose weights are sampled, with noise that depends on the inputs.
#pragma once

#include "core/models/kinds.hpp"
#include "core/models/sampled/chains.hpp"

namespace mlpselect::sampled {

// The settings are the `hidden` widths, the number of `chains`, whether the noise `has_tails`, the
// most `ramps` of an input, and an `effort` that multiplies the number of steps.
Fit fit(const Request& request);

// The chains that fit() runs. Its rows are in random order, since the warm-up starts on the first.
Job job_for(const Training& rows, const Record& settings, std::uint64_t seed);

// Of `hidden`, the `draws` of the weights, a row for each, any `ramps`, and the `floors` of the
// noise's scales.
MemberReader read;

}  // namespace mlpselect::sampled
