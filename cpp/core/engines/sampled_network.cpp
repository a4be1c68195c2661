#include "core/engines/sampled_network.hpp"

#include "core/base/parallel.hpp"

namespace mlpselect::sampled {
namespace {

constexpr Index kPredictedRows = 128;

// Rows x (means, then log scales).
Matrix head_at(const Layout& layout, const double* weights, const Matrix& x) {
  using Transposed = Eigen::Map<const Matrix>;
  Matrix values = x;
  for (const Layer& layer : layout.layers) {
    const Transposed block(weights + layer.first, layer.units, layer.sources + 1);
    Matrix sums = values * block.leftCols(layer.sources).transpose();
    sums.rowwise() += block.col(layer.sources).transpose();
    if (&layer != &layout.layers.back()) sums = sums.array().tanh();
    values.swap(sums);
  }
  values.leftCols(layout.outputs).noalias() +=
      x * Transposed(weights + layout.shortcut, layout.outputs, layout.inputs).transpose();
  return values;
}

// The scale matrix of r: the inverse of (I + T)'(I + T).
Matrix residual_scale(const Layout& layout, const double* weights) {
  const Index d = layout.outputs;
  Matrix root = Matrix::Identity(d, d);
  const double* coupling = weights + layout.coupling;
  for (Index j = 0; j < d; ++j) {
    for (Index k = 0; k < j; ++k) root.row(j) -= *coupling++ * root.row(k);
  }
  return root * root.transpose();
}

}  // namespace

Layout::Layout(Index inputs, const std::vector<Index>& hidden, Index outputs)
    : inputs(inputs), outputs(outputs) {
  Layer last{0, inputs, 0};
  for (size_t l = 0; l <= hidden.size(); ++l) {
    last = {last.end(), l ? last.units : inputs, l < hidden.size() ? hidden[l] : 2 * outputs};
    layers.push_back(last);
  }
  shortcut = last.end();
  coupling = shortcut + inputs * outputs;
  tail = coupling + outputs * (outputs - 1) / 2;
  size = tail + 1;
}

std::vector<Matrix> means(const Draws& draws, const Matrix& x) {
  const Index d = draws.layout.outputs;
  std::vector<Matrix> result;
  for (const auto& weights : draws.weights.colwise()) {
    stop_if_interrupted();
    result.emplace_back(head_at(draws.layout, weights.data(), x).leftCols(d));
  }
  return result;
}

Moments moments(const Draws& draws, const Matrix& x) {
  const Index d = draws.layout.outputs, count = draws.weights.cols(), n = x.rows();
  Moments result{Matrix(d, n), Matrix(d * d, n), Matrix(d * d, n)};
  std::vector<Matrix> couplings;
  for (const auto& weights : draws.weights.colwise())
    couplings.push_back(residual_scale(draws.layout, weights.data()));

  for (Index first = 0; first < n; first += kPredictedRows) {
    stop_if_interrupted();
    const Index rows = std::min(kPredictedRows, n - first);
    const Matrix part = x.middleRows(first, rows);
    Eigen::ArrayXXd mean = Eigen::ArrayXXd::Zero(rows, d);
    Eigen::ArrayXXd squares = Eigen::ArrayXXd::Zero(rows, d * d), noise = squares;
    for (Index s = 0; s < count; ++s) {
      const Eigen::ArrayXXd head = head_at(draws.layout, draws.weights.col(s).data(), part);
      Eigen::ArrayXXd scale =
          (2 * head.rightCols(d).max(-kLogScaleLimit).min(kLogScaleLimit)).exp();
      scale = (scale.rowwise() + draws.floors.array().square().transpose()).sqrt();
      // Welford's update.
      const Eigen::ArrayXXd offset = head.leftCols(d) - mean;
      const double share = 1 / static_cast<double>(s + 1);
      mean += share * offset;
      for (Index j = 0; j < d; ++j) {
        for (Index k = 0; k <= j; ++k) {
          squares.col(j * d + k) += (1 - share) * offset.col(j) * offset.col(k);
          noise.col(j * d + k) += couplings[s](j, k) * scale.col(j) * scale.col(k);
        }
      }
    }
    for (Index j = 0; j < d; ++j) {
      for (Index k = 0; k < j; ++k) {
        squares.col(k * d + j) = squares.col(j * d + k);
        noise.col(k * d + j) = noise.col(j * d + k);
      }
    }
    result.mean.middleCols(first, rows) = mean.transpose();
    result.uncertainty.middleCols(first, rows) = squares.transpose() / static_cast<double>(count);
    result.noise.middleCols(first, rows) = noise.transpose() / static_cast<double>(count);
  }
  return result;
}

}  // namespace mlpselect::sampled
