// Minus the log marginal likelihood of one output, less its constant (Rasmussen and Williams, 2006,
// equations 5.8 and 5.9), as a function of the kernel's `logs`.
#pragma once

#include "core/linalg/cholesky.hpp"
#include "core/models/gaussian_process/kernel.hpp"

namespace mlpselect::gaussian_process {

struct Observations {
  Matrix x;
  Vector y;
  Vector weights;  // a row's noise variance is the kernel's over its weight
};

class Likelihood {
 public:
  Likelihood(Observations rows, const Form& form);

  // (y' inverse(K) y + log det K) / 2. Infinite where K has no factor.
  double evaluate(const Vector& logs);

  // These two are at the point last evaluated, and the gradient must come first.
  Vector gradient();
  // The mean of the observed and the expected information (Gilmour, Thompson and Cullis, 1995):
  // U' inverse(K) U / 2, with columns (dK/dlog) inverse(K) y. It is never indefinite, and costs
  // rows^2 for each input where the Hessian costs rows^3. Laid out for Cholesky.
  Matrix information();

 private:
  void invert();
  // A symmetric matrix with both of its triangles, times columns that are padded as it is.
  Matrix times(const Matrix& square, const Matrix& columns) const;

  Observations rows_;
  Index count_, padded_;
  Kernel kernel_;
  Matrix pieces_, scaled_;
  Matrix square_;  // K without its noise; then inverse(K) - alpha alpha', for the gradient
  Matrix decays_[2], rough_;
  Matrix scratch_;
  Cholesky factor_;
  Vector noise_;
  Vector alpha_;  // inverse(K) y, padded
};

}  // namespace mlpselect::gaussian_process
