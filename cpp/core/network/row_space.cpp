#include "core/network/row_space.hpp"

#include <algorithm>

#include "core/base/parallel.hpp"
#include "core/linalg/kernels.hpp"

namespace mlpselect {

RowSpace::RowSpace(const Problem& problem)
    : network_(problem.network),
      rows_(problem.table->rows()),
      size_(rows_ * network_.outputs()),
      padded_(whole_runs(size_)),
      deltas_(Matrix::Zero(column_stride(size_), network_.units())),
      kernel_(padded_square(size_)),
      factor_(size_),
      block_deltas_(problem.table->row_weights.scratch(network_.units())),
      input_panel_(Matrix::Zero(deltas_.rows(), kRun)),
      unit_panel_(input_panel_),
      by_unit_(deltas_) {
  for (const Layer& layer : network_.layers()) {
    inputs_.push_back(Matrix::Zero(deltas_.rows(), layer.fan_in));
  }
}

double RowSpace::build(const Objective& objective, const Point& point) {
  const Columns& row_weights = objective.row_weights_at(point);
  const Index block_rows = row_weights.block_rows();
  for (Index b = 0; b < row_weights.blocks(); ++b) {
    const Index count = std::min(block_rows, rows_ - b * block_rows);
    const In values = point.unit_values.block(b);
    const Vector roots = Vector::Map(row_weights.block(b).data, block_rows).cwiseSqrt();
    for (Index o = 0; o < network_.outputs(); ++o) {
      const Index first = o * rows_ + b * block_rows;
      objective.whitened_deltas(point, b, o, roots.data(), view(block_deltas_));
      deltas_.middleRows(first, count) = block_deltas_.topRows(count);
      for (std::size_t l = 0; l < inputs_.size(); ++l) {
        const In from = network_.layer_inputs(l, objective.table().inputs.block(b), values);
        for (Index a = 0; a < inputs_[l].cols(); ++a) {
          std::copy_n(from.column(a), count, &inputs_[l](first, a));
        }
      }
    }
  }
  // The biases' entries stand for the whole diagonal: the inputs are standardised.
  return deltas_.colwise().squaredNorm().maxCoeff();
}

bool RowSpace::factorise(const Vector& decay, double damping) {
  variances_ = (decay.array() + damping).inverse();
  for (std::size_t l = 0; l < inputs_.size(); ++l) {
    const Layer& layer = network_.layers()[l];
    const Matrix scaled =
        inputs_[l] * variances_.segment(layer.first_weight, layer.fan_in).asDiagonal();
    for (Index first = 0; first < padded_; first += kRun) {
      stop_if_interrupted();
      const Index height = padded_ - first;
      const In deltas = view(deltas_).from(first, layer.first_delta);
      assign_product(view(input_panel_), view(inputs_[l]).from(first, 0),
                     transposed(view(scaled).from(first, 0)), height, layer.fan_in, kRun);
      assign_product(view(unit_panel_), deltas, transposed(deltas), height, layer.units, kRun);
      auto panel = kernel_.block(first, first, height, kRun);
      if (l == 0) panel.setZero();
      panel += input_panel_.topRows(height).cwiseProduct(unit_panel_.topRows(height));
    }
  }
  return factor_.factorise(kernel_, Vector::Ones(size_));
}

void RowSpace::solve(Vector& x) const {
  x.array() *= variances_.array();
  for (std::size_t l = 0; l < inputs_.size(); ++l) {
    const Layer& layer = network_.layers()[l];
    assign_product(view(by_unit_).from(0, layer.first_delta), view(inputs_[l]),
                   plain(layer.weights(x)), padded_, layer.fan_in, layer.units);
  }
  Vector observed = Vector::Zero(size_);
  for (Index j = 0; j < deltas_.cols(); ++j) {
    observed += by_unit_.col(j).head(size_).cwiseProduct(deltas_.col(j).head(size_));
  }
  factor_.solve(observed);
  by_unit_.topRows(size_) = observed.asDiagonal() * deltas_.topRows(size_);
  Vector pulled_back = Vector::Zero(x.size());
  for (std::size_t l = 0; l < inputs_.size(); ++l) {
    const Layer& layer = network_.layers()[l];
    add_cross_product(layer.weights(pulled_back), view(inputs_[l]), layer.fan_in,
                      view(by_unit_).from(0, layer.first_delta), layer.units, padded_);
  }
  x -= variances_.cwiseProduct(pulled_back);
}

double RowSpace::log_determinant() const {
  return factor_.log_determinant() - variances_.array().log().sum();
}

// inverse(K) = U U', where U = inverse(L') is upper triangular.
void RowSpace::invert_kernel() {
  const Matrix upper = factor_.inverse_factor();
  for (Index first = 0; first < padded_; first += kPanel) {
    stop_if_interrupted();
    const Index height = std::min(kPanel, padded_ - first);
    assign_product(view(kernel_).from(first, 0), view(upper).from(first, first),
                   transposed(view(upper).from(0, first)), height, padded_ - first, first + height);
  }
}

// For the weights that leave input a, gamma = z_a' (inverse(K) * Delta Delta') z_a / alpha_a.
EffectiveWeights RowSpace::effective_weights(const Objective&, const Point&) {
  invert_kernel();
  EffectiveWeights result{Vector(network_.weight_count()),
                          Matrix(network_.outputs(), network_.outputs())};
  for (std::size_t l = 0; l < inputs_.size(); ++l) {
    const Layer& layer = network_.layers()[l];
    Eigen::RowVectorXd half = Eigen::RowVectorXd::Zero(layer.fan_in);
    Matrix sums(kRun, layer.fan_in);
    for (Index first = 0; first < padded_; first += kRun) {
      const Index height = padded_ - first;
      const In deltas = view(deltas_).from(first, layer.first_delta);
      assign_product(view(unit_panel_), deltas, transposed(deltas), height, layer.units, kRun);
      unit_panel_.topRows(height).array() *= kernel_.block(first, first, height, kRun).array();
      unit_panel_.topRows<kRun>() /= 2;  // the corner holds both triangles
      sums.setZero();
      add_cross_product(view(sums), view(unit_panel_), kRun, view(inputs_[l]).from(first, 0),
                        layer.fan_in, height);
      half += sums.cwiseProduct(inputs_[l].middleRows<kRun>(first)).colwise().sum();
    }
    result.by_weight.segment(layer.first_weight, layer.weight_count()) =
        (2 * half.transpose() / layer.units).replicate(layer.units, 1);
  }
  result.by_weight.array() *= variances_.array();
  // J inverse(A) J' = I - inverse(K).
  for (Index o = 0; o < network_.outputs(); ++o) {
    for (Index p = 0; p <= o; ++p) {
      result.by_output(o, p) = result.by_output(p, o) =
          (o == p ? rows_ : 0) - kernel_.block(o * rows_, p * rows_, rows_, rows_).trace();
    }
  }
  return result;
}

// F = inverse(D) J' inverse(L'), for K = L L'.
WeightCovariance RowSpace::covariance() const {
  Matrix factor(network_.weight_count(), size_), panel = Matrix::Zero(kPanel, padded_);
  for (std::size_t l = 0; l < inputs_.size(); ++l) {
    const Layer& layer = network_.layers()[l];
    for (Index first = 0; first < layer.weight_count(); first += kPanel) {
      const Index count = std::min(kPanel, layer.weight_count() - first);
      for (Index j = first; j < first + count; ++j) {
        const auto input = inputs_[l].col(j % layer.fan_in).head(size_);
        const auto delta = deltas_.col(layer.first_delta + j / layer.fan_in).head(size_);
        panel.row(j - first).head(size_) =
            variances_[layer.first_weight + j] * input.cwiseProduct(delta);
      }
      factor_.whiten(view(panel), whole_runs(count));
      factor.middleRows(layer.first_weight + first, count) = panel.topLeftCorner(count, size_);
    }
  }
  return {std::move(factor), variances_};
}

}  // namespace mlpselect
