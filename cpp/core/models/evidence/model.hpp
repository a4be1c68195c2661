// MacKay's evidence framework: a weight decay for each input and layer (ARD), set by the data.
#pragma once

#include "core/models/kinds.hpp"

namespace mlpselect::evidence {

// The settings are those of problem_of(), `starts`, `fold_starts` and `max_modes`. If they ask for
// a `slim` fit, a few draws stand in for each covariance of the weights, which grows as their
// square. One that `is_brief` takes fewer steps. A fit's details are the log of each encoded
// column's weights, beside the strongest column's.
Fit fit(const Request& request);

// The same with a network for each output, fitted to the rows that have it.
Fit fit_each_output(const Request& request);

}  // namespace mlpselect::evidence
