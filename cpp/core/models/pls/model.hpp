// Partial least squares, with its factors and its noise from cross-validation on its own rows.
#pragma once

#include "core/models/kinds.hpp"

namespace mlpselect::pls {

// The settings are the `views` to choose among, the `factors` or else the `most_factors` to choose
// from, and whether to `scale` the inputs, to `shuffle` the inner folds, and to fit `each_output`
// alone. If they ask for `curves`, the details have for each such fit its `rows`, its chosen `view`
// and `factors`, and the held-out `errors` of each view: factors x rows.
Fit fit(const Request& request);

}  // namespace mlpselect::pls
