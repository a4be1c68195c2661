#include "core/network/hessian.hpp"

#include "core/base/parallel.hpp"
#include "core/linalg/cholesky.hpp"
#include "core/linalg/kernels.hpp"

namespace mlpselect {
namespace {

// The network's curvature is the sum over rows of g . (second derivatives of the outputs), where g
// is the misfit's derivative by the outputs. With one hidden layer, only a unit's own weights meet:
// incoming with incoming, and incoming with outgoing.
void add_shallow_curvature(const Objective& objective, const Point& point, Matrix& terms) {
  const Network& network = objective.network();
  const Layer &hidden = network.layers().front(), &output = network.output_layer();
  const Columns& table = objective.table().inputs;
  const Index rows = table.block_rows(), d = output.units, width = hidden.fan_in;
  const bool is_tanh = network.activation() == Activation::kTanh;
  Matrix deltas = table.scratch(network.units()), scaled = table.scratch(width);
  const Out g = view(deltas).from(0, output.first_delta);
  Eigen::ArrayXd factor(rows);
  Matrix outgoing(d, width);
  for (Index b = 0; b < table.blocks(); ++b) {
    stop_if_interrupted();
    const In inputs = table.block(b), values = point.unit_values.block(b);
    assign_product(g, point.noise.weighted_residuals().block(b),
                   plain(view(point.noise.precision())), rows, d, d);
    network.backward(point.theta, values, view(deltas), rows);
    for (Index j = 0; j < hidden.units; ++j) {
      const auto z = Eigen::ArrayXd::Map(values.column(j), rows);
      // The activation's second derivative over its first is -2z for tanh, and else 1 - 2z.
      factor = deltas.col(j).head(rows).array() * ((is_tanh ? 0 : 1) - 2 * z);
      scale_rows(view(scaled), inputs, factor.data(), rows, width);
      add_lower_cross_product(view(terms).from(j * width, j * width), view(scaled), inputs, width,
                              rows);

      network.times_slope(factor.data(), inputs.column(width - 1), z.data(), rows);
      scale_rows(view(scaled), inputs, factor.data(), rows, width);
      outgoing.setZero();
      add_cross_product(view(outgoing), g, d, view(scaled), width, rows);
      for (Index o = 0; o < d; ++o) {
        terms.row(output.first_weight + o * output.fan_in + j).segment(j * width, width) +=
            outgoing.row(o);
      }
    }
  }
}

// With more layers, central differences of the analytic J' g with g held still. Differencing the
// whole gradient instead would drown the small eigenvalues in the rounding error of the large ones.
void add_deep_curvature(Objective& objective, const Point& point, Matrix& terms) {
  constexpr double kStep = 1e-5;
  const Network& network = objective.network();
  const Columns& inputs = objective.table().inputs;
  Point moved(objective.problem());
  Vector pulled;
  for (Index j = 0; j < network.output_layer().first_weight; ++j) {
    for (const double step : {kStep, -kStep}) {
      moved.theta = point.theta;
      moved.theta[j] += step;
      for (Index b = 0; b < inputs.blocks(); ++b) {
        stop_if_interrupted();
        network.forward(moved.theta, inputs.block(b), moved.unit_values.block(b),
                        inputs.block_rows());
      }
      objective.pull_back(moved, point.noise.weighted_residuals(), point.noise.precision(), pulled);
      terms.col(j).head(pulled.size()) += pulled / (2 * step);
    }
  }
}

// Student's loss flattens along each row's own residual: -2 w bend (J' e)(J' e)', all whitened.
void add_student_curvature(const Objective& objective, const Point& point, const Matrix& whitened,
                           Matrix& terms) {
  const Network& network = objective.network();
  const Columns& table = objective.table().inputs;
  const Index rows = table.block_rows(), d = network.outputs(), q = network.weight_count();
  Columns errors(table.rows(), d);
  for (Index i = 0; i < table.rows(); ++i) {
    const double bend = RowLoss(objective.noise, d, whitened.col(i).squaredNorm()).bend;
    const double scale = std::sqrt(2 * objective.row_weights()(i, 0) * bend);
    for (Index o = 0; o < d; ++o) errors(i, o) = scale * whitened(o, i);
  }
  Matrix deltas = table.scratch(network.units()), slopes = table.scratch(q), sum = padded_square(q);
  for (Index b = 0; b < table.blocks(); ++b) {
    const In values = point.unit_values.block(b);
    assign_product(view(deltas).from(0, network.output_layer().first_delta), errors.block(b),
                   plain(view(point.noise.whitener())), rows, d, d);
    network.backward(point.theta, values, view(deltas), rows);
    network.jacobian(table.block(b), values, view(deltas), rows, view(slopes));
    add_lower_cross_product(view(sum), view(slopes), view(slopes), q, rows);
  }
  terms -= sum;
}

}  // namespace

Matrix second_order_terms(Objective& objective, const Point& point, const NoiseResponse& response) {
  const std::size_t hidden_layers = objective.network().layers().size() - 1;
  Matrix terms = padded_square(point.theta.size());
  if (hidden_layers == 1) add_shallow_curvature(objective, point, terms);
  if (hidden_layers > 1) add_deep_curvature(objective, point, terms);
  if (objective.noise.is_student())
    add_student_curvature(objective, point, response.residuals(), terms);
  response.subtract_from(terms);
  return terms;
}

}  // namespace mlpselect
