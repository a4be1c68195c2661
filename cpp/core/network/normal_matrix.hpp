// The Gauss-Newton matrix, sum over rows of J' inverse(noise covariance) J, without forming J.
//
// Whiten the outputs. The derivative of output o by the weight from input a to unit j is
// z_a delta_oj, so the entry for the weights (a, j) and (b, k) is
//
//     sum over rows of (z_a z_b) (sum over o of delta_oj delta_ok).
//
// For each two layers that is one product, [input pairs]' [unit pairs], whose cost does not grow
// with the number of outputs. Within a layer both kinds of pair are unordered, which halves it.
//
// In the last two layers, delta_oj is a constant c_oj times the unit's slope, which is 1 for an
// output and the same for every o. There the product is taken over pairs of slopes, of which the
// outputs share one, and the sum over o of c_oj c_ok multiplies it afterwards. That needs one
// whitener for all rows, so it is not done where outputs have gaps.
#pragma once

#include <utility>
#include <vector>

#include "core/linalg/kernels.hpp"
#include "core/network/objective.hpp"

namespace mlpselect {

class NormalMatrix {
 public:
  explicit NormalMatrix(const Problem& problem);

  // The lower triangle, in the layout of padded_square(). The decay is not in it.
  const Matrix& build(const Objective& objective, const Point& point);
  // The same with the sums over rows in single precision, at twice the speed.
  const Matrix& build_rounded(const Objective& objective, const Point& point);
  const Matrix& matrix() const { return matrix_; }

  // How many multiplications and additions the products take for each row.
  Index operations_per_row() const;

 private:
  using Pairs = std::vector<std::pair<Index, Index>>;
  struct LayerPair {
    std::size_t first, second;  // first <= second
    bool uses_slopes;
    Pairs inputs, units;
    Matrix sums;  // input pairs x unit pairs
  };

  // What the products read of one block of rows, and room for them.
  template <class Scalar>
  struct Block {
    View<const Scalar> inputs, values, slopes, deltas;
    View<Scalar> input_products, unit_products;
    Index rows;
  };

  template <class Scalar>
  const Matrix& build_in(const Objective& objective, const Point& point);
  Block<double> block_in(double, In inputs, In values, Index rows);
  Block<float> block_in(float, In inputs, In values, Index rows);
  void find_slopes(In values, const double* row_weights, Index rows);
  void find_constants(const Point& point);
  template <class Scalar>
  void add_block(LayerPair& pair, const Block<Scalar>& block);
  void spread(const LayerPair& pair);

  const Network& network_;
  const Layer& top_;  // the last hidden layer, or the outputs if there is none
  std::vector<LayerPair> layer_pairs_;
  Matrix deltas_;     // all units' deltas, for one whitened output after another
  Matrix slopes_;     // of the units from top_ on, times the root of the row's weight
  Matrix constants_;  // c: outputs x the units from top_ on
  Index product_columns_;
  Matrix products_;
  MatrixOf<float> rounded_;  // the products, and a copy of what they read
  Matrix matrix_;
};

}  // namespace mlpselect
