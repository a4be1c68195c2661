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

  Prediction predict(const Vector& theta, const Matrix& inputs) const override {
    return mlpselect::predict(network_, theta, space_.system(), inputs);
  }

 private:
  void find_shares(const Objective& objective, const Point& point) {
    const Index d = network_.outputs();
    const Matrix leverages =
        output_covariances(objective.problem(), point, space_.system(), point.noise.whitener());
    const Columns& row_weights = objective.row_weights_at(point);
    shares_.setZero();
    for (Index i = 0; i < row_weights.rows(); ++i) {
      shares_ += row_weights(i, 0) * Matrix::Map(&leverages(0, i), d, d);
    }
    shares_ /= shares_.trace();
  }

  const Network& network_;
  WeightSpace space_;
  Matrix shares_;  // EffectiveWeights::by_output over its trace
  Index calls_ = 0;
};

}  // namespace

std::unique_ptr<Laplace> make_laplace(const Problem& problem) {
  const Network& network = problem.network;
  const double observations = problem.table->rows() * network.outputs();
  if (network.weight_count() > 0.8 * observations) return std::make_unique<RowSpace>(problem);
  return std::make_unique<WeightLaplace>(problem);
}

}  // namespace mlpselect
