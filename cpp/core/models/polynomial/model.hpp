// Bayesian linear regression on monomials, with the shrinkage integrated out.
//
// For each output, y = intercept + terms b + noise of variance s^2. The intercept and log s have
// flat priors, and b is Gaussian with variance s^2 t v. The shares v sum to 1 and fall from one
// degree to the next by the ratio that has the highest evidence. The signal-to-noise ratio t is
// averaged over.
#pragma once

#include "core/models/kinds.hpp"
#include "core/models/polynomial/member.hpp"

namespace mlpselect::polynomial {

// The settings are the `degree`, the `most_terms`, and the `owners` of the encoded columns.
Fit fit(const Request& request);
MemberReader read;

// The lowest degree first. On k distinct values the k-th power is a mix of lower ones, so it is
// left out. So is a product of two columns with one owner, which are levels of one category. If
// there are more than `most_terms`, the result has no columns.
Terms terms_for(const Matrix& z, const IndexVector& owners, Index degree, Index most_terms);

}  // namespace mlpselect::polynomial
