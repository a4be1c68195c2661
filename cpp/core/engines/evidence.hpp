// The evidence prior: each group of weights has a precision of its own, and those and the noise
// covariance are chosen to maximise the Laplace approximation of the evidence.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/base/parallel.hpp"
#include "core/engines/evidence_fitter.hpp"

namespace mlpselect {

struct EvidenceJob {
  Problem problem;
  std::optional<Problem> screening;  // some of the rows, on which each start does most of its climb
  Index starts;
  Index max_modes;
  std::uint64_t seed;
  std::optional<Matrix> new_inputs;  // inputs of new rows, for each mode to predict
};

// For each job, its modes in order of falling evidence. They depend on nothing but the job.
std::vector<std::vector<EvidenceMode>> maximise_evidence(const std::vector<EvidenceJob>& jobs,
                                                         Team& team);

}  // namespace mlpselect
