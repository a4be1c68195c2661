#include "core/solvers/output_solver.hpp"

#include "core/linalg/kernels.hpp"

namespace mlpselect {

OutputSolver::OutputSolver(const Objective& objective)
    : objective_(objective),
      layer_(objective.network().output_layer()),
      weighted_(objective.row_weights().scratch(layer_.fan_in)),
      gram_(layer_.fan_in, layer_.fan_in),
      overlaps_(layer_.fan_in, layer_.units),
      matrix_(padded_square(layer_.weight_count())),
      system_(layer_.weight_count()) {}

void OutputSolver::gather(const Point& point) {
  const Columns& row_weights = objective_.row_weights_at(point);
  const Index rows = row_weights.block_rows(), width = layer_.fan_in;
  gram_.setZero();
  overlaps_.setZero();
  for (Index b = 0; b < row_weights.blocks(); ++b) {
    const In z = objective_.network().layer_inputs(objective_.network().layers().size() - 1,
                                                   objective_.table().inputs.block(b),
                                                   point.unit_values.block(b));
    scale_rows(view(weighted_), z, row_weights.block(b).data, rows, width);
    add_lower_cross_product(view(gram_), view(weighted_), z, width, rows);
    add_cross_product(view(overlaps_), view(weighted_), width, point.residuals.block(b),
                      layer_.units, rows);
  }
}

// The Hessian is precision (x) Z'Z + decay, and the gradient is Z'E precision + decay theta.
double OutputSolver::improve(Point& point, const Point& from) {
  if (!std::isfinite(point.value)) return point.value;
  gather(point);
  const Matrix& precision = from.noise.precision();
  const Index width = layer_.fan_in, d = layer_.units;
  auto weights = point.theta.tail(layer_.weight_count());
  decay_ = objective_.decay.tail(layer_.weight_count());
  step_ = decay_.cwiseProduct(weights);
  for (Index o = 0; o < d; ++o) {
    for (Index p = 0; p < d; ++p) {
      const double scale = precision(p, o);
      for (Index a = 0; a < width; ++a) step_[o * width + a] += scale * overlaps_(a, p);
      if (p < o) continue;
      const Out block = view(matrix_).from(p * width, o * width);
      for (Index a = 0; a < width; ++a) {
        for (Index b = a; b < width; ++b)
          block.column(a)[b] = block.column(b)[a] = scale * gram_(b, a);
      }
    }
  }
  const double rounding = 1e-14 * matrix_.diagonal().maxCoeff();
  if (!system_.factorise(matrix_, decay_, rounding)) return point.value;
  system_.solve(step_);
  weights -= step_;
  return objective_.evaluate_outputs(point, &from);
}

}  // namespace mlpselect
