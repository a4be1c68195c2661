// Rossi and Vila's conjugate prior: one fixed weight decay, and a mixture of modes.
#pragma once

#include "core/models/kinds.hpp"

namespace mlpselect::conjugate {

// The settings are those of problem_of(), `starts` and `max_modes`, and for a ladder of sizes:
//   smaller   the `hidden` widths of a narrower network, and its `modes` in each fold or on all
//   rows folds     for a fit to all rows, the `left_out` rows of some folds and their `modes`
// A fit's details are its modes, a row for each.
std::vector<Fit> fit(const std::vector<const Request*>& requests);

struct WarmScores {
  Matrix mean;  // of each scored row
  Vector log_densities;
  Vector unconverged_shares;  // of each fold
};

// From refits that start at the `modes` of all rows, by Newton's step alone if the settings allow
// `newton`. Each fold weighs the modes by its own training rows.
WarmScores warm_scores(const Training& training, const Record& settings, const RowLists& left_out,
                       const RowLists& scored);

}  // namespace mlpselect::conjugate
