// The evidence weighs a bank of kernels: K = sum of w_k K_k + noise / row weight + constant.
// Each band of a spectrum has a linear kernel, and Matern 5/2 kernels let the function bend.
#pragma once

#include <vector>

#include "core/base/types.hpp"

namespace mlpselect::band_process {

struct Job {
  Matrix x;
  IndexVector ends;            // of each band among the columns of x
  std::vector<Matrix> points;  // for each Matern kernel: the rows, in units of its length scale
  Matrix y;                    // each output is fitted alone, to the rows where it is not NaN
  Vector row_weights;
};

struct Weights {
  Vector weights;  // the bands', then the Matern kernels'
  double noise;
  double log_evidence;
};

// For each output.
std::vector<Weights> weigh(const Job& job);

}  // namespace mlpselect::band_process
