// A sum of monomials with Gaussian coefficients. PLS is one too: of degree 1, in its scores.
#pragma once

#include "core/models/member.hpp"

namespace mlpselect::polynomial {

// Terms x degree. A term is the product of the entries of (1, z) that it lists.
using Terms = Eigen::Matrix<Index, Eigen::Dynamic, Eigen::Dynamic>;

Matrix monomials(const Matrix& z, const Terms& terms);

// The posterior deviations of some outputs' coefficients, once each is divided by its term's scale.
struct Spread {
  IndexVector outputs;
  Vector term_scales;
  Matrix directions;  // terms x directions, orthonormal
  Matrix along;       // outputs x directions
  Vector across;      // for each output, in all other directions
  // Of outputs that only some rows have: those rows' means less all rows', and their share.
  std::optional<Vector> term_offsets = {};
  double row_share = 1;
};

// output_means + (monomials - term_means) coefficients. The errors of different outputs'
// coefficients are correlated as their noise is.
struct Regression {
  Terms terms;
  Vector term_means, output_means;
  Matrix coefficients;  // terms x outputs
  Matrix covariance;
  double n_rows;                // the means have the noise's covariance over this
  std::vector<Spread> spreads;  // each output is in one
};

std::shared_ptr<const Member> member_of(const char* kind, Inputs inputs, Regression regression);

}  // namespace mlpselect::polynomial
