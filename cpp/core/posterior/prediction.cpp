#include "core/posterior/prediction.hpp"

#include "core/base/parallel.hpp"
#include "core/kernels/kernels.hpp"
#include "core/model/sensitivity.hpp"

namespace mlpselect {
namespace {

// A triangular factor takes half the work, since each run of columns ends at the diagonal.
TimesFactor times(const Eigen::Ref<const Matrix>& factor) {
  bool is_upper = factor.rows() == factor.cols();
  for (Index j = 0; j < factor.cols() && is_upper; ++j) {
    is_upper = factor.col(j).tail(factor.rows() - j - 1).cwiseAbs().sum() == 0;
  }
  return [&factor, is_upper](const Matrix& jacobian, Index rows, Matrix& product) {
    product.setZero(jacobian.rows(), factor.cols());
    for (Index j = 0; j < factor.cols(); j += kRun) {
      stop_if_interrupted();
      const Index columns = std::min(kRun, factor.cols() - j);
      assign_product(view(product).from(0, j), view(jacobian),
                     {factor.col(j).data(), 1, factor.outerStride()}, rows,
                     is_upper ? j + columns : factor.rows(), columns);
    }
  };
}

}  // namespace

Prediction predict(const Network& network, const Vector& theta,
                   const Eigen::Ref<const Matrix>& factor, const Vector& prior_variances,
                   const Matrix& inputs) {
  const Index rows = inputs.rows(), d = network.outputs();
  const Matrix identity = Matrix::Identity(d, d);
  // Against outputs of zero, the residuals are the predictions.
  const auto table = std::make_shared<Table>(inputs, Matrix::Zero(rows, d), Vector::Ones(rows));
  const Problem problem{network, table, {identity}, 0, 0};
  Point point(problem);
  point.theta = theta;
  Objective(problem).evaluate(point);

  Matrix covariances = output_covariances(*table, network, point, identity, times(factor));
  if (prior_variances.size() > 0) {
    const Vector roots = prior_variances.cwiseSqrt();
    const auto times_roots = [&](const Matrix& jacobian, Index, Matrix& product) {
      product = jacobian.leftCols(roots.size()) * roots.asDiagonal();
    };
    Matrix prior = output_covariances(*table, network, point, identity, times_roots);
    // The nudge keeps the difference positive through rounding.
    for (Index o = 0; o < d; ++o) prior.row(o * d + o) *= 1 + 1e-12;
    covariances = prior - covariances;
  }
  return {point.residuals.to_matrix(), covariances};
}

Prediction predict(const Objective& objective, const Point& point, const Matrix& inputs) {
  const auto [factor, prior_variances] = weight_covariance(objective, point);
  return predict(objective.network(), point.theta, factor, prior_variances, inputs);
}

}  // namespace mlpselect
