// Fits Gaussian processes: a task for each output of each job.
#pragma once

#include <cstdint>
#include <vector>

#include "core/base/parallel.hpp"
#include "core/engines/gaussian_process_search.hpp"

namespace mlpselect::gaussian_process {

struct Job {
  Matrix x, y;
  Vector weights;
  double constant_variance;
  std::vector<Prior> priors;  // one for each output
  Matrix starts;              // a column for each: its offset from the prior's centre
  // The starts compete on the first stage's rows, and the winner climbs on in each later stage.
  // With no stage the hyperparameters are the prior's centre.
  std::vector<IndexVector> stages;
  Index draws;          // from the posterior of the last stage; 0 takes its mode
  IndexVector centres;  // all rows in order, or the inducing rows
  std::uint64_t seed;
  Matrix probe;  // inputs of new rows
};

// Each matrix has a column for each draw.
struct Fit {
  Matrix logs;
  Matrix coefficients, weights;  // of the centres
  // At the centres, each left out alone. Among inducing rows, the other rows are left out too.
  Matrix residuals, variances;
  Matrix probe_means, probe_variances;  // of the function
  double objective;  // minus the log posterior at the mode, on the last stage's rows
  bool converged;
};

// For each job, its outputs' fits.
std::vector<std::vector<Fit>> fit(const std::vector<Job>& jobs, Team& team);

}  // namespace mlpselect::gaussian_process
