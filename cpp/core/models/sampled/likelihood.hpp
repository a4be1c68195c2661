// The log likelihood of a sampled network and its gradient, in single precision.
#pragma once

#include "core/models/sampled/kernels.hpp"
#include "core/models/sampled/network.hpp"

namespace mlpselect::sampled {

struct Data {
  Matrix x, y;  // NaN in y is a missing cell
  Vector row_weights;
  Vector floors;
  bool has_tails;  // otherwise the noise is Gaussian
};

// The rows in blocks, shared by a job's chains.
struct Blocks {
  explicit Blocks(const Data& data);

  Index rows;
  // For each block, its columns kStride apart.
  Floats x;  // ends with a column of ones
  Floats y, is_seen, row_weights;
  // A missing cell's own entry of (I + T) r is a parameter. These are their places in y, in order.
  std::vector<Index> missing;
  // Blocks x (outputs + 1): the weight of the rows that have each number of cells.
  Matrix weight_by_cells;
};

class Likelihood {
 public:
  Likelihood(const Layout& layout, const Data& data, const Blocks& blocks);

  // Of the rows of the first `blocks` blocks. Both gradients are overwritten.
  double evaluate(Index blocks, const float* weights, const float* gaps, double* by_weights,
                  float* by_gaps);

 private:
  void forward(const float* x, const float* weights, Index rows);
  // Replaces the head's values by the gradient by them.
  double score(Index block, const float* weights, Index rows, double& by_freedom);
  void backward(const float* x, const float* weights, double* by_weights, Index rows);
  double normalisation(Index blocks, double& by_freedom) const;

  const Layout& layout_;
  const Data& data_;
  const Blocks& blocks_;
  double freedom_ = 0;
  // Of each layer, with a column of ones. On the way back they become gradients by its sums.
  std::vector<Floats> values_;
  Floats gaps_;  // the block's missing cells, then the gradient by them
  struct Cell {
    Lanes residual, innovation, inverse_scale, share_above_floor, by_residual;
  };
  std::vector<Cell> cells_;
  std::vector<Lanes> by_coupling_;
};

}  // namespace mlpselect::sampled
