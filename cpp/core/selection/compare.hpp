// Fits candidates to tables and their folds, and scores the held-out rows.
#pragma once

#include "core/models/kinds.hpp"

namespace mlpselect {

// One candidate on one table. The record has its `kind`, `view`, `settings` and `seed`, a `cost`
// by which long jobs go first, and a `task`:
//
//   "fit"     to all rows. The result has the `predictor` and the `details`.
//   "folds"   a fit without each list of `left_out` rows, which predicts that fold's `scored` rows.
//             Fold f has the seed + f, and row f of any `is_kept` in place of the view's.
//   "warm"    the same by refits from the conjugate prior's modes of all rows.
//
// Given a `part`, (first, end), those two do only that run of the folds. They give `mean`,
// `log_densities` in the data's units, and each fold's `unconverged` share. "folds" adds the
// `observed` values and the `function` and `noise` covariances of each scored row, and each fold's
// `variance_factor`, `has_student_noise`, `power`, `unit`, `offset`, `details` and, if it
// `keeps_fits`, `predictors`. All moments are of the fold's transformed outputs, less its `offset`
// and over the scale of all rows. The offset is all rows' centre, unless the fold learns a power.
//
// A job that cannot be done gives only its `refusal`.
struct Job {
  const Dataset* data;
  Record record;
};

// A job's result depends on nothing but the job, and a fold's on nothing but the fold.
std::vector<Record> compare(const std::vector<Job>& jobs);

}  // namespace mlpselect
