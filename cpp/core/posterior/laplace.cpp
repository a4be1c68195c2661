#include "core/posterior/laplace.hpp"

#include "core/model/sensitivity.hpp"
#include "core/posterior/row_space.hpp"

namespace mlpselect {
namespace {

class WeightLaplace final : public Laplace {
 public:
  explicit WeightLaplace(const Problem& problem)
      : network_(problem.network),
        space_(problem),
        shares_(Matrix::Ones(network_.outputs(), network_.outputs())) {}

  Curvature& curvature() override { return space_; }
  double log_determinant() const override { return space_.system().log_determinant(); }

  // How the outputs share the effective weights changes slowly, and costs as much as four steps.
  EffectiveWeights effective_weights(const Objective& objective, const Point& point) override {
    const Vector gamma = 1 - objective.decay.array() * space_.system().inverse_diagonal().array();
    if (network_.outputs() > 1 && (calls_++ % 4 == 0 || network_.is_linear())) {
      find_shares(objective, point);
    }
    return {gamma, std::max(gamma.sum(), 0.0) * shares_};
  }

  WeightCovariance covariance() const override {
    const Index q = network_.weight_count();
    return {space_.system().inverse_factor().topLeftCorner(q, q)};
  }

 private:
  void find_shares(const Objective& objective, const Point& point) {
    const Index d = network_.outputs();
    const auto whiten = [&](const Matrix& jacobian, Index rows, Matrix& product) {
      space_.system().whiten(view(product = jacobian), rows);
    };
    const Matrix leverages =
        output_covariances(objective.table(), network_, point, point.noise.whitener(), whiten);
    const Columns& row_weights = objective.row_weights_at(point);
    shares_.setZero();
    for (Index i = 0; i < row_weights.rows(); ++i) {
      Matrix leverage = Matrix::Map(&leverages(0, i), d, d);
      if (const Gaps* gaps = objective.gaps()) {
        const Matrix projection = gaps->projection(i), half = projection.lazyProduct(leverage);
        leverage = half.lazyProduct(projection);
      }
      shares_ += row_weights(i, 0) * leverage;
    }
    shares_ /= shares_.trace();
  }

  const Network& network_;
  WeightSpace space_;
  Matrix shares_;  // EffectiveWeights::by_output over its trace
  Index calls_ = 0;
};

bool suits_row_space(const Objective& objective) {
  for (const Layer& layer : objective.network().layers()) {
    const auto decay = Matrix::Map(layer.weights(objective.decay).data, layer.fan_in, layer.units);
    if (decay.minCoeff() <= 0 || decay.rowwise().minCoeff() != decay.rowwise().maxCoeff())
      return false;
  }
  return objective.decay.size() > objective.table().rows() * objective.network().outputs();
}

// Without decay, redundant units make A singular: it is shifted as little as will do.
WeightCovariance covariance_in(Laplace&& laplace, const Objective& objective, const Point& point) {
  const double scale = laplace.curvature().build(objective, point);
  for (double shift = 0; shift < 1; shift = std::max(1e-15, 10 * shift)) {
    if (laplace.curvature().factorise(objective.decay, shift * scale)) return laplace.covariance();
  }
  return {Vector::Constant(point.theta.size(), std::numeric_limits<double>::quiet_NaN())};
}

}  // namespace

std::unique_ptr<Laplace> make_laplace(const Problem& problem) {
  const Network& network = problem.network;
  const double observations = problem.table->rows() * network.outputs();
  if (network.weight_count() > 0.8 * observations) return std::make_unique<RowSpace>(problem);
  return std::make_unique<WeightLaplace>(problem);
}

WeightCovariance weight_covariance(const Objective& objective, const Point& point) {
  const Problem& problem = objective.problem();
  if (suits_row_space(objective)) return covariance_in(RowSpace(problem), objective, point);
  return covariance_in(WeightLaplace(problem), objective, point);
}

}  // namespace mlpselect
