#include "core/posterior/prediction.hpp"

#include "core/base/parallel.hpp"
#include "core/kernels/kernels.hpp"

namespace mlpselect {
namespace {

using Panel = Eigen::Array<double, kPanel, 1>;

bool is_upper_triangular(const Eigen::Ref<const Matrix>& factor) {
  if (factor.rows() != factor.cols()) return false;
  for (Index j = 0; j < factor.cols(); ++j) {
    if (factor.col(j).tail(factor.rows() - j - 1).cwiseAbs().sum() != 0) return false;
  }
  return true;
}

Panel row_dots(const Matrix& a, const Matrix& b) {
  Panel dots = Panel::Zero();
  for (Index j = 0; j < a.cols(); ++j) dots += Panel::Map(&a(0, j)) * Panel::Map(&b(0, j));
  return dots;
}

}  // namespace

Predictions::Predictions(const Network& network, const Vector& theta,
                         const Eigen::Ref<const Matrix>& factor, const Vector& prior_variances)
    : network_(network),
      theta_(theta),
      factor_(factor),
      prior_roots_(prior_variances.cwiseSqrt()),
      is_upper_(is_upper_triangular(factor)),
      z_(Matrix::Ones(kPanel, network.inputs() + 1)),
      units_(Matrix::Ones(kPanel, network.output_layer().first_value + network.outputs())),
      deltas_(kPanel, network.units()),
      jacobian_(Matrix::Zero(kPanel, theta.size())),
      products_(network.outputs(), Matrix::Zero(kPanel, factor.cols())),
      prior_products_(prior_roots_.size() > 0 ? network.outputs() : 0) {}

void Predictions::multiply_jacobian(Index output, Index rows) {
  deltas_.rightCols(network_.outputs()).setZero();
  deltas_.col(network_.output_layer().first_delta + output).setOnes();
  network_.backward(theta_, view(units_), view(deltas_), rows);
  network_.jacobian(view(z_), view(units_), view(deltas_), rows, view(jacobian_));
  for (Index j = 0; j < factor_.cols(); j += kRun) {
    stop_if_interrupted();
    // A triangular factor takes half the work, since each run of columns ends at the diagonal.
    const Index columns = std::min(kRun, factor_.cols() - j);
    assign_product(view(products_[output]).from(0, j), view(jacobian_),
                   {factor_.col(j).data(), 1, factor_.outerStride()}, rows,
                   is_upper_ ? j + columns : factor_.rows(), columns);
  }
  if (!prior_products_.empty()) prior_products_[output] = jacobian_ * prior_roots_.asDiagonal();
}

Prediction Predictions::operator()(const Matrix& inputs) {
  const Index d = network_.outputs();
  Prediction result{Matrix(inputs.rows(), d), Matrix(d * d, inputs.rows())};
  for (Index first = 0; first < inputs.rows(); first += kPanel) {
    const Index rows = std::min(kPanel, inputs.rows() - first);
    z_.topLeftCorner(rows, inputs.cols()) = inputs.middleRows(first, rows);
    network_.forward(theta_, view(z_), view(units_), whole_runs(rows));
    result.means.middleRows(first, rows) = units_.topRightCorner(rows, d);
    auto part = result.covariances.middleCols(first, rows);
    for (Index o = 0; o < d; ++o) {
      multiply_jacobian(o, whole_runs(rows));
      for (Index p = 0; p <= o; ++p) {
        Panel dots = row_dots(products_[o], products_[p]);
        if (!prior_products_.empty()) {
          Panel prior = row_dots(prior_products_[o], prior_products_[p]);
          // The nudge keeps the difference positive through rounding.
          if (p == o) prior *= 1 + 1e-12;
          dots = prior - dots;
        }
        part.row(o * d + p) = part.row(p * d + o) = dots.head(rows).transpose();
      }
    }
  }
  return result;
}

Prediction predict(const Objective& objective, const Point& point, const Matrix& inputs) {
  const auto [factor, prior_variances] = weight_covariance(objective, point);
  const Eigen::Ref<const Matrix> in_place(factor);
  return Predictions(objective.network(), point.theta, in_place, prior_variances)(inputs);
}

}  // namespace mlpselect
