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
  Likelihood(Observations rows, double constant_variance);

  // (y' inverse(K) y + log det K) / 2. Infinite where K has no factor.
  double evaluate(const Vector& logs);

  // These two are at the point last evaluated.
  Vector gradient();
  // The mean of the observed and the expected information (Gilmour, Thompson and Cullis, 1995):
  // U' inverse(K) U / 2, with columns (dK/dlog) inverse(K) y. It is never indefinite, and costs
  // rows^2 for each input where the Hessian costs rows^3. Laid out for Cholesky.
  Matrix information();

 private:
  void invert();

  Observations rows_;
  Index count_, padded_, inputs_;
  Kernel kernel_;
  Matrix scaled_;
  Matrix square_;  // K without its noise; then inverse(K), once the gradient has been taken
  Matrix decays_;
  Matrix inverse_factor_;
  Cholesky factor_;
  Vector noise_;
  Vector alpha_;  // inverse(K) y, padded
};

}  // namespace mlpselect::gaussian_process
