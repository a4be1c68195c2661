#include "core/network/sensitivity.hpp"

namespace mlpselect {

RowJacobians::RowJacobians(const Network& network, Index rows)
    : network_(network),
      jacobians_(network.outputs(), Matrix::Zero(rows, whole_runs(network.weight_count()))),
      deltas_(rows, network.units()),
      ones_(Vector::Ones(rows)) {}

void RowJacobians::compute(const Table& table, const Point& point, Index b, Index first, Index rows,
                           const Matrix& mix) {
  const In inputs = table.inputs.block(b).from(first, 0);
  const In values = point.unit_values.block(b).from(first, 0);
  for (Index o = 0; o < network_.outputs(); ++o) {
    network_.backward_from_mix(point.theta, values, mix.row(o), ones_.data(), view(deltas_), rows);
    network_.jacobian(inputs, values, view(deltas_), rows, view(jacobians_[o]));
  }
}

Matrix output_covariances(const Table& table, const Network& network, const Point& point,
                          const Matrix& mix, const TimesFactor& times_factor) {
  const Index d = network.outputs(), block_rows = table.inputs.block_rows();
  RowJacobians jacobians(network, kPanel);
  std::vector<Matrix> products(d);
  Matrix covariances(d * d, table.inputs.blocks() * block_rows);
  for (Index b = 0; b < table.inputs.blocks(); ++b) {
    for (Index first = 0; first < block_rows; first += kPanel) {
      const Index rows = std::min(kPanel, block_rows - first);
      jacobians.compute(table, point, b, first, rows, mix);
      auto part = covariances.middleCols(b * block_rows + first, rows);
      for (Index o = 0; o < d; ++o) {
        times_factor(jacobians.of_output(o), rows, products[o]);
        for (Index p = 0; p <= o; ++p) {
          Eigen::Matrix<double, kPanel, 1> dots = Eigen::Matrix<double, kPanel, 1>::Zero();
          for (Index j = 0; j < products[o].cols(); ++j) {
            dots +=
                products[o].col(j).head<kPanel>().cwiseProduct(products[p].col(j).head<kPanel>());
          }
          part.row(o * d + p) = part.row(p * d + o) = dots.head(rows).transpose();
        }
      }
    }
  }
  return covariances.leftCols(table.rows());
}

}  // namespace mlpselect
