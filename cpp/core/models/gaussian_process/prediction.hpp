// One output's process at fixed hyperparameters. Its mean is the sum of coefficient_j k(x,
// centre_j).
#pragma once

#include "core/models/gaussian_process/likelihood.hpp"

namespace mlpselect::gaussian_process {

Matrix kernel_between(const Kernel& kernel, const Matrix& a, const Matrix& b);

Vector mean(const Kernel& kernel, const Matrix& centres, const Vector& coefficients,
            const Matrix& x);

// The mean's derivatives: rows x inputs.
Matrix slopes(const Kernel& kernel, const Matrix& centres, const Vector& coefficients,
              const Matrix& x);

// Coefficients that fit all the rows with fewer centres: the projected process (Rasmussen and
// Williams, 2006, equation 8.26). Memory goes with centres^2, and time with rows x centres^2.
Vector projected_coefficients(const Kernel& kernel, const Matrix& centres,
                              const Observations& rows);

// The rows' weights, each given to its nearest centre.
Vector gathered_weights(const Kernel& kernel, const Matrix& centres, const Observations& rows);

// The process once it has been observed at the centres, with these weights.
class Conditioned {
 public:
  Conditioned(const Kernel& kernel, const Matrix& centres, const Vector& weights);

  // inverse(K) y, and inverse(K)'s diagonal. Left out alone, row i has the variance
  // 1 / precision_i and the residual coefficient_i / precision_i.
  Vector coefficients(Vector y) const;
  Vector precisions() const { return factor_.inverse_diagonal(); }

  // inverse(L'), where K = L L'.
  Matrix inverse_factor() const { return factor_.inverse_factor().topLeftCorner(count_, count_); }

  // Of the function, without the noise.
  Vector variance(const Matrix& x) const;
  Matrix covariance(const Matrix& a, const Matrix& b) const;

 private:
  // k(x, centres) inverse(L'), padded both ways.
  Matrix whitened(const Matrix& x) const;

  Kernel kernel_;
  Index count_;
  Matrix scaled_;
  Cholesky factor_;
};

}  // namespace mlpselect::gaussian_process
