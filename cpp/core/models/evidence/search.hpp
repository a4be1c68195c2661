// The evidence prior: each group of weights has a precision of its own, and those and the noise
// covariance are chosen to maximise the Laplace approximation of the evidence.
#pragma once

#include "core/solvers/modes.hpp"

namespace mlpselect {

// The modes, in order of falling evidence. Each start does most of its climb on `screening`.
std::vector<Mode> maximise_evidence(const Problem& problem, const std::optional<Problem>& screening,
                                    Index starts, Index max_modes, std::uint64_t seed,
                                    bool is_brief = false);

}  // namespace mlpselect
