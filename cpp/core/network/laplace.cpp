#include "core/network/laplace.hpp"

#include "core/base/random.hpp"
#include "core/network/row_space.hpp"

namespace mlpselect {
namespace {

// These leave an error in the noise covariance of about a tenth of its standard error.
constexpr Index kDraws = 16;
constexpr double kShortStep = 1e-7;  // along which a network is linear

class WeightLaplace final : public Laplace {
 public:
  explicit WeightLaplace(const Problem& problem)
      : network_(problem.network),
        space_(problem),
        shares_(Matrix::Ones(network_.outputs(), network_.outputs())) {}

  Curvature& curvature() override { return space_; }
  double log_determinant() const override {
    return space_.with_factor([](const auto& factor) { return factor.log_determinant(); });
  }

  // How the outputs share the effective weights changes slowly.
  EffectiveWeights effective_weights(const Objective& objective, const Point& point) override {
    const Vector variances =
        space_.with_factor([](const auto& factor) { return factor.inverse_diagonal(); });
    const Vector gamma = 1 - objective.decay.array() * variances.array();
    if (network_.outputs() > 1 && calls_++ % 4 == 0) {
      find_shares(objective, point);
    }
    return {gamma, std::max(gamma.sum(), 0.0) * shares_};
  }

  WeightCovariance covariance() const override {
    const Index q = network_.weight_count();
    const Matrix upper =
        space_.with_factor([](const auto& factor) { return factor.inverse_factor(); });
    return {upper.topLeftCorner(q, q)};
  }

 private:
  // The scatter of the outputs' changes along draws from the posterior. The linear model's must be
  // exact, so it moves along each column of the covariance's factor instead.
  void find_shares(const Objective& objective, const Point& point) {
    const Index d = network_.outputs(), q = network_.weight_count();
    const bool is_exact = network_.is_linear();
    const double length = is_exact ? 1 : kShortStep;
    const Columns& row_weights = objective.row_weights_at(point);
    const Index rows = row_weights.block_rows();
    Point moved(objective.problem());
    Matrix change = row_weights.scratch(d), weighted = change, scatter = Matrix::Zero(d, d);
    Random random(0, 0);
    Vector direction(q);
    for (Index draw = 0; draw < (is_exact ? q : kDraws); ++draw) {
      for (Index j = 0; j < q; ++j) direction[j] = is_exact ? j == draw : random.below(2) * 2 - 1;
      space_.with_factor([&](const auto& factor) { factor.colour(direction); });
      moved.theta = point.theta + length * direction;
      objective.evaluate(moved);
      for (Index b = 0; b < row_weights.blocks(); ++b) {
        for (Index o = 0; o < d; ++o) {
          change.col(o).head(rows) = Vector::Map(moved.residuals.block(b).column(o), rows) -
                                     Vector::Map(point.residuals.block(b).column(o), rows);
        }
        scale_rows(view(weighted), view(change), row_weights.block(b).data, rows, d);
        add_cross_product(view(scatter), view(weighted), d, view(change), d, rows);
      }
    }
    const Matrix half = point.noise.whitener().lazyProduct(scatter);
    shares_ = half.lazyProduct(point.noise.whitener().transpose());
    shares_ /= std::max(shares_.trace(), std::numeric_limits<double>::min());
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
