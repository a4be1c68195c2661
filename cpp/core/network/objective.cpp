#include "core/network/objective.hpp"

#include "core/base/parallel.hpp"
#include "core/linalg/kernels.hpp"
#include "core/linalg/simd.hpp"

namespace mlpselect {

Point::Point(const Problem& problem)
    : theta(Vector::Zero(problem.network.weight_count())),
      unit_values(problem.network.make_values(problem.table->rows())),
      residuals(problem.table->rows(), problem.network.outputs()),
      noise(problem.table->rows(), problem.network.outputs(), count_gaps(*problem.table)) {}

Objective::Objective(const Problem& problem)
    : noise(problem.noise),
      decay(Vector::Constant(problem.network.weight_count(), problem.decay)),
      problem_(problem),
      row_weights_(problem.table->row_weights),
      deltas_(row_weights_.scratch(problem.network.units())) {
  for (Index b = 0; b < row_weights_.blocks(); ++b) {
    full_weight_ += Vector::Map(row_weights_.block(b).data, row_weights_.block_rows()).sum();
  }
  total_weight_ = full_weight_;
  if (table().has_gaps) gaps_.emplace(table());
}

void Objective::hold_out(const Index* rows, Index count) {
  for (const Index row : held_out_) row_weights_(row, 0) = table().row_weights(row, 0);
  held_out_.assign(rows, rows + count);
  total_weight_ = full_weight_;
  for (const Index row : held_out_) {
    total_weight_ -= row_weights_(row, 0);
    row_weights_(row, 0) = 0;
  }
}

double Objective::evaluate_from(std::size_t layer, Point& point, const Point* nearby) const {
  using namespace simd;
  const Index rows = row_weights_.block_rows();
  for (Index b = 0; b < row_weights_.blocks(); ++b) {
    stop_if_interrupted();
    const Out values = point.unit_values.block(b);
    network().forward(point.theta, table().inputs.block(b), values, rows, layer);
    for (Index o = 0; o < network().outputs(); ++o) {
      const double* predicted = values.column(network().output_layer().first_value + o);
      const double* observed = table().outputs.block(b).column(o);
      double* residual = point.residuals.block(b).column(o);
      for_packets(rows, [=](Index i) {
        store(residual + i, subtract(load(predicted + i), load(observed + i)));
      });
    }
  }
  if (gaps_ && noise.is_known()) {
    gaps_->move_to(noise.covariance);
    gaps_->fill(point.residuals);
  }
  const double misfit = point.noise.fit(noise, point.residuals, row_weights_, total_weight_,
                                        nearby ? &nearby->noise : nullptr);
  return point.value = misfit + decay.dot(point.theta.cwiseAbs2()) / 2;
}

void Objective::whitened_deltas(const Point& point, Index b, Index o, const double* scale,
                                Out deltas) const {
  const In values = point.unit_values.block(b);
  const Index rows = row_weights_.block_rows();
  if (gaps_) {
    gaps_->scaled_whiteners(b, o, scale, deltas.from(0, network().output_layer().first_delta));
    network().backward(point.theta, values, deltas, rows);
  } else {
    network().backward_from_mix(point.theta, values, point.noise.whitener().row(o), scale, deltas,
                                rows);
  }
}

void Objective::gradient(const Point& point, Vector& gradient) {
  pull_back(point, point.noise.weighted_residuals(), point.noise.precision(), gradient);
  gradient += decay.cwiseProduct(point.theta);
}

void Objective::pull_back(const Point& point, const Columns& errors, const Matrix& mix,
                          Vector& result) {
  const Index rows = row_weights_.block_rows(), d = network().outputs();
  const Out deltas = view(deltas_);
  result.setZero(network().weight_count());
  for (Index b = 0; b < row_weights_.blocks(); ++b) {
    const In values = point.unit_values.block(b);
    assign_product(deltas.from(0, network().output_layer().first_delta), errors.block(b),
                   transposed(view(mix)), rows, d, d);
    network().backward(point.theta, values, deltas, rows);
    network().add_gradient(table().inputs.block(b), values, deltas, rows, result);
  }
}

}  // namespace mlpselect
