#include "core/solvers/newton_step.hpp"

#include <algorithm>

#include "core/base/parallel.hpp"
#include "core/network/hessian.hpp"
#include "core/network/normal_matrix.hpp"

namespace mlpselect {

FullFit::FullFit(const Problem& problem, const Vector& theta)
    : point(problem), hessian(theta.size()) {
  Objective objective(problem);
  total_weight = objective.total_weight();
  point.theta = theta;
  objective.evaluate(point);
  response.emplace(objective, point);

  // The exact Hessian if it is positive definite. Short of a true minimum, or with redundant units
  // and no decay, it is not; then the normal matrix, shifted as little as will do.
  NormalMatrix normal(problem);
  Matrix exact = second_order_terms(objective, point, *response);
  exact += normal.build(objective, point);
  has_hessian = hessian.factorise(exact, objective.decay) ||
                hessian.factorise(exact, objective.decay, problem.decay) ||
                hessian.factorise_shifted(normal.matrix(), objective.decay);
}

NewtonStep::NewtonStep(const Problem& problem, const FullFit& full)
    : problem_(problem), full_(full), inverse_(full.point.theta.size()) {}

void NewtonStep::differentiate(Index row) {
  if (row == differentiated_) return;
  problem_.network.row_jacobian(full_.point.theta, problem_.table->inputs.row(row),
                                full_.point.unit_values.row(row), full_.point.noise.whitener(),
                                jacobian_);
  differentiated_ = row;
}

// At the full fit, the other rows' gradients by theta and by the noise are minus these rows' own.
void NewtonStep::leave_out(const Index* rows, Index count) {
  const NoiseResponse& response = *full_.response;
  const Index d = problem_.network.outputs();
  const double row_share =
      problem_.noise.is_known()
          ? 0
          : (full_.point.noise.log_determinant() - (problem_.noise.is_student() ? 0 : d) +
             kNoiseFloor * full_.point.noise.precision().trace()) /
                2;
  rows_.assign(rows, rows + count);
  inverse_.start_from(full_.hessian);
  theta_gradient_.setZero(full_.point.theta.size());
  noise_gradient_.setZero(d, d);
  value_before_ = full_.point.value;
  leverage_ = 0;
  for (const Index row : rows_) {
    stop_if_interrupted();
    const double weight = problem_.table->row_weights(row, 0);
    const auto e = response.residuals().col(row);
    const RowLoss loss(problem_.noise, d, e.squaredNorm());
    value_before_ -= weight * (loss.value + row_share);
    noise_gradient_ +=
        weight / 2 * (loss.slope * e.lazyProduct(e.transpose()) - response.mean_scatter());

    differentiate(row);
    direction_.setZero(theta_gradient_.size());
    for (Index o = 0; o < d; ++o) direction_ += e[o] * jacobian_.col(o);
    theta_gradient_ += weight * loss.slope * direction_;
    if (loss.bend > 0) {
      direction_ *= std::sqrt(2 * weight * loss.bend);
      inverse_.remove(direction_, -1);
    }
    for (Index o = 0; o < d; ++o) {
      direction_ = std::sqrt(weight * loss.slope) * jacobian_.col(o);
      leverage_ += inverse_.remove(direction_);
    }
  }
  noise_step_ = -noise_gradient_;
  response.solve(noise_step_);
  response.add_to_theta_gradient(noise_step_, theta_gradient_);
  inverse_.apply(theta_gradient_, step_);
  noise_fall_ = -noise_step_.cwiseProduct(noise_gradient_).sum() / 2;
  value_before_ -= noise_fall_;
  fall_ = theta_gradient_.dot(step_) / 2;
}

Vector NewtonStep::residual(Index row) {
  differentiate(row);
  const Vector whitened =
      full_.response->residuals().col(row) + jacobian_.transpose().lazyProduct(step_);
  return full_.point.noise.factor().lazyProduct(whitened);
}

// With e a row's residual before the step and f after it, the linear model's scatter loses e f'.
Matrix NewtonStep::covariance() {
  const NoiseResponse& response = *full_.response;
  const Index d = problem_.network.outputs();
  Matrix change = Matrix::Zero(d, d);
  double remaining = full_.total_weight;
  for (const Index row : rows_) {
    const double weight = problem_.table->row_weights(row, 0);
    differentiate(row);
    const auto e = response.residuals().col(row);
    const Vector f = e + jacobian_.transpose().lazyProduct(step_);
    const Matrix lost =
        RowLoss(problem_.noise, d, e.dot(f)).slope / 2 * e.lazyProduct(f.transpose());
    change -= weight / 2 * (lost + lost.transpose() - response.mean_scatter());
    remaining -= weight;
  }
  response.add_to_noise_gradient(step_, change);
  response.solve(change);
  const Matrix& factor = full_.point.noise.factor();
  const Matrix half = factor.lazyProduct(change) * (full_.total_weight / remaining);
  const Matrix whole = half.lazyProduct(factor.transpose());
  return full_.point.noise.covariance() + (whole + whole.transpose()) / 2;
}

}  // namespace mlpselect
