#include "core/posterior/prediction.hpp"

#include "core/model/normal_matrix.hpp"
#include "core/model/sensitivity.hpp"

namespace mlpselect {

Prediction predict(const Network& network, const Vector& theta, const Cholesky& a,
                   const Matrix& inputs) {
  const Index rows = inputs.rows(), d = network.outputs();
  // Against outputs of zero, the residuals are the predictions.
  const auto table = std::make_shared<Table>(inputs, Matrix::Zero(rows, d), Vector::Ones(rows));
  const Problem problem{network, table, {Matrix::Identity(d, d)}, 0, 0};
  Point point(problem);
  point.theta = theta;
  Objective(problem).evaluate(point);
  return {point.residuals.to_matrix(),
          output_covariances(problem, point, a, Matrix::Identity(d, d))};
}

Prediction predict(const Objective& objective, const Point& point, const Matrix& inputs) {
  NormalMatrix normal(objective.problem());
  Cholesky a(point.theta.size());
  const bool factorised = a.factorise_shifted(normal.build(objective, point), objective.decay);
  Prediction prediction = predict(objective.network(), point.theta, a, inputs);
  if (!factorised) prediction.covariances.fill(std::numeric_limits<double>::quiet_NaN());
  return prediction;
}

}  // namespace mlpselect
