// The evidence prior: each group of weights has a precision of its own, and those and the noise
// covariance are chosen to maximise the Laplace approximation of the evidence.
#pragma once

#include "core/base/parallel.hpp"
#include "core/engines/modes.hpp"

namespace mlpselect {

// For each job, its modes in order of falling evidence. They depend on nothing but the job.
std::vector<std::vector<Mode>> maximise_evidence(const std::vector<SearchJob>& jobs, Team& team);

}  // namespace mlpselect
