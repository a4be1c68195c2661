#include "core/models/network_member.hpp"

#include "core/base/parallel.hpp"
#include "core/linalg/decompositions.hpp"
#include "core/linalg/kernels.hpp"

namespace mlpselect {
namespace {

// On a table of more than twice this many rows, the starts compete on a random part of it.
constexpr Index kScreeningRows = 1000;

using Panel = Eigen::Array<double, kPanel, 1>;

Panel row_dots(const Matrix& a, const Matrix& b) {
  Panel dots = Panel::Zero();
  for (Index j = 0; j < a.cols(); ++j) dots += Panel::Map(&a(0, j)) * Panel::Map(&b(0, j));
  return dots;
}

bool is_upper_triangular(const Matrix& factor) {
  if (factor.rows() != factor.cols()) return false;
  for (Index j = 0; j < factor.cols(); ++j) {
    if (factor.col(j).tail(factor.rows() - j - 1).any()) return false;
  }
  return true;
}

// A network's values and derivatives on some rows, `height` at a time.
class Pass {
 public:
  Pass(const Network& network, const Vector& theta, Index height)
      : network_(network),
        theta_(theta),
        z_(height, network.inputs() + 1),
        units_(height, network.output_layer().first_value + network.outputs()) {
    z_.col(network.inputs()).setOnes();
    for (std::size_t l = 1; l < network.layers().size(); ++l)
      units_.col(network.layers()[l].first_value - 1).setOnes();
  }

  // step(first, rows) after the forward pass over each block of rows.
  template <class Step>
  void over(const Matrix& z, const Step& step) {
    for (Index first = 0; first < z.rows(); first += z_.rows()) {
      rows_ = std::min(z_.rows(), z.rows() - first);
      z_.topLeftCorner(rows_, z.cols()) = z.middleRows(first, rows_);
      z_.block(rows_, 0, whole_runs(rows_) - rows_, z.cols()).setZero();
      network_.forward(theta_, view(z_), view(units_), whole_runs(rows_));
      step(first, rows_);
    }
  }

  auto units() const { return units_.topRows(rows_); }
  auto outputs() const { return units_.topRightCorner(rows_, network_.outputs()); }

  // Of one output by each unit's weighted sum.
  const Matrix& deltas(Index output) {
    deltas_.resize(z_.rows(), network_.units());
    deltas_.rightCols(network_.outputs()).setZero();
    deltas_.col(network_.output_layer().first_delta + output).setOnes();
    network_.backward(theta_, view(units_), view(deltas_), whole_runs(rows_));
    return deltas_;
  }

  // Leaves in `product` one output's Jacobian times the factor, and returns that Jacobian.
  const Matrix& multiply(Index output, const Matrix& factor, bool is_upper, Matrix& product) {
    if (jacobian_.size() == 0) jacobian_.setZero(z_.rows(), theta_.size());
    if (product.rows() == 0) product.setZero(z_.rows(), factor.cols());
    const Index rows = whole_runs(rows_);
    network_.jacobian(view(z_), view(units_), view(deltas(output)), rows, view(jacobian_));
    for (Index j = 0; j < factor.cols(); j += kRun) {
      stop_if_interrupted();
      // A triangular factor takes half the work, since each run of columns ends at the diagonal.
      const Index columns = std::min(kRun, factor.cols() - j);
      assign_product(view(product).from(0, j), view(jacobian_), plain(view(factor).from(0, j)),
                     rows, is_upper ? j + columns : factor.rows(), columns);
    }
    return jacobian_;
  }

 private:
  const Network& network_;
  const Vector& theta_;
  Index rows_ = 0;
  Matrix z_, units_, deltas_, jacobian_;
};

Index height_for(const Matrix& z) { return column_stride(std::min(z.rows(), 8 * kPanel)); }

}  // namespace

NetworkMember::NetworkMember(Inputs own_inputs, Network own_network, Mode own_mode)
    : Member(std::move(own_inputs), own_mode.covariance),
      network(std::move(own_network)),
      mode(std::move(own_mode)),
      has_triangular_factor_(is_upper_triangular(mode.posterior.factor)) {}

Matrix NetworkMember::means(const Matrix& z) const {
  Matrix result(z.rows(), outputs());
  Pass pass(network, mode.theta, height_for(z));
  pass.over(z, [&](Index first, Index rows) { result.middleRows(first, rows) = pass.outputs(); });
  return result;
}

Matrix NetworkMember::first_units(const Matrix& z) const {
  Matrix result(z.rows(), network.is_linear() ? 0 : network.layers()[0].units);
  Pass pass(network, mode.theta, height_for(z));
  pass.over(z, [&](Index first, Index rows) {
    result.middleRows(first, rows) = pass.units().leftCols(result.cols());
  });
  return result;
}

Moments NetworkMember::moments(const Matrix& z) const {
  const Index d = outputs();
  const WeightCovariance& posterior = mode.posterior;
  if (posterior.factor.cols() == 0)
    return {means(z), Matrix::Zero(z.rows(), d * d), flattened(covariance)};
  Moments result{Matrix(z.rows(), d), Matrix(z.rows(), d * d), flattened(covariance)};
  const Vector prior_roots = posterior.prior_variances.cwiseSqrt();
  std::vector<Matrix> products(d), by_prior(prior_roots.size() > 0 ? d : 0);
  Pass pass(network, mode.theta, kPanel);
  pass.over(z, [&](Index first, Index rows) {
    result.mean.middleRows(first, rows) = pass.outputs();
    auto part = result.function.middleRows(first, rows);
    for (Index o = 0; o < d; ++o) {
      const Matrix& jacobian =
          pass.multiply(o, posterior.factor, has_triangular_factor_, products[o]);
      if (!by_prior.empty()) by_prior[o] = jacobian * prior_roots.asDiagonal();
      for (Index p = 0; p <= o; ++p) {
        Panel dots = row_dots(products[o], products[p]);
        // The nudge keeps the difference positive through rounding.
        if (!by_prior.empty())
          dots = row_dots(by_prior[o], by_prior[p]) * (1 + 1e-12 * (p == o)) - dots;
        part.col(o * d + p) = part.col(p * d + o) = dots.head(rows);
      }
    }
  });
  return result;
}

std::vector<Matrix> NetworkMember::slopes(const Matrix& z) const {
  const Layer& layer = network.layers()[0];
  std::vector<Matrix> result(outputs(), Matrix(z.rows(), z.cols()));
  Matrix own(height_for(z), z.cols());
  Pass pass(network, mode.theta, own.rows());
  pass.over(z, [&](Index first, Index rows) {
    for (Index o = 0; o < outputs(); ++o) {
      assign_product(view(own), view(pass.deltas(o)), transposed(layer.weights(mode.theta)),
                     whole_runs(rows), layer.units, z.cols());
      result[o].middleRows(first, rows) = own.topRows(rows);
    }
  });
  return result;
}

std::vector<Matrix> NetworkMember::deviations(const Matrix& z, Index count, Random& random) const {
  const Matrix moves = draw_weights(mode.posterior, count, random);
  std::vector<Matrix> result(outputs(), Matrix(z.rows(), count));
  Matrix product;
  Pass pass(network, mode.theta, kPanel);
  pass.over(z, [&](Index first, Index rows) {
    for (Index o = 0; o < outputs(); ++o) {
      pass.multiply(o, moves, false, product);
      result[o].middleRows(first, rows) = product.topRows(rows);
    }
  });
  return result;
}

Record NetworkMember::record() const {
  Record::List hidden;
  for (const Layer& layer : network.layers()) hidden.push_back(Record::whole_number(layer.units));
  hidden.pop_back();
  const auto& [factor, prior] = mode.posterior;
  const auto known = [](double value) { return std::isnan(value) ? Record() : Record(value); };
  Record posterior;
  posterior.set("factor", factor).set("prior_variances", prior.size() ? Record(prior) : Record());
  return Record::Fields{
      {"kind", "network"},
      {"hidden", hidden},
      {"activation", network.activation() == Activation::kTanh ? "tanh" : "logistic"},
      {"theta", mode.theta},
      {"precisions", mode.precisions},
      {"covariance", covariance},
      {"objective", mode.objective},
      {"times_reached", Record::whole_number(mode.times_reached)},
      {"converged", mode.converged},
      {"log_evidence", known(mode.log_evidence)},
      {"effective_weights", known(mode.effective_weights)},
      {"weight_covariance", std::move(posterior)}};
}

std::shared_ptr<const Member> read_network(const Record& record, Inputs inputs) {
  Mode mode;
  mode.covariance = covariance_in(record);
  const Network network = network_of(record, inputs->width(), mode.covariance.rows());
  const Index q = network.weight_count();
  mode.theta = record["theta"].vector(q);
  const Record &posterior = record["weight_covariance"], &prior = posterior["prior_variances"];
  mode.posterior.factor = posterior.is_null() ? Matrix(q, 0) : posterior["factor"].matrix(q);
  if (!prior.is_null()) mode.posterior.prior_variances = prior.vector(q);
  return std::make_shared<NetworkMember>(std::move(inputs), network, std::move(mode));
}

Network network_of(const Record& record, Index inputs, Index outputs) {
  std::vector<Index> sizes{inputs};
  for (const Record& units : record["hidden"].list()) {
    require(units.whole() > 0, "a layer has no units");
    sizes.push_back(units.whole());
  }
  sizes.push_back(outputs);
  const bool is_tanh = record["activation"].is_null() || record["activation"].text() == "tanh";
  return {sizes, is_tanh ? Activation::kTanh : Activation::kLogistic};
}

Problem problem_of(const Record& settings, const Matrix& x, const Matrix& y,
                   const Vector& weights) {
  require(y.rows() == x.rows() && weights.size() == x.rows() && y.cols() > 0,
          "inputs, outputs and weights differ in length");
  NoiseLaw noise{{}, settings["noise_freedom"].number_or(kInfinity)};
  require(noise.freedom > 0, "the degrees of freedom must be positive");
  if (const Record& known = settings["noise_covariance"]; !known.is_null())
    noise.covariance = known.matrix(y.cols(), y.cols());
  return {network_of(settings, x.cols(), y.cols()), std::make_shared<Table>(x, y, weights), noise,
          settings["decay"].number_or(0), settings["tolerance"].number_or(1e-6)};
}

std::optional<Problem> screening_of(const Problem& problem, Index rows_per_weight,
                                    std::uint64_t seed) {
  const Table& table = *problem.table;
  const Index count = std::max(kScreeningRows, rows_per_weight * problem.network.weight_count());
  if (table.rows() <= 2 * count || problem.network.is_linear()) return std::nullopt;
  const IndexVector part = Random(seed, -3).permutation(table.rows()).head(count);
  const auto own = [&](const Columns& values, Index columns) {
    return Matrix(
        Matrix::NullaryExpr(count, columns, [&](Index i, Index j) { return values(part[i], j); }));
  };
  Problem fewer = problem;
  fewer.table = std::make_shared<Table>(own(table.inputs, problem.network.inputs()),
                                        own(table.outputs, problem.network.outputs()),
                                        own(table.row_weights, 1));
  fewer.decay *= static_cast<double>(count) / static_cast<double>(table.rows());
  return fewer;
}

WeightCovariance posterior_at(const Problem& problem, const Mode& mode) {
  Objective objective(problem);
  objective.noise.covariance = mode.covariance;
  objective.decay = mode.precisions;
  Point point(problem);
  point.theta = mode.theta;
  objective.evaluate(point);
  return weight_covariance(objective, point);
}

// With R the prior's root and G = inverse(R) F, the covariance is R (I - G G') R. The bracket's
// root is I - G V diag(1 / (1 + sqrt(1 - s))) V' G', where G'G has eigenvalues s and vectors V.
Matrix draw_weights(const WeightCovariance& posterior, Index count, Random& random) {
  const auto& [factor, prior] = posterior;
  if (prior.size() == 0) return factor * random.normals(factor.cols(), count);
  const Matrix g = prior.cwiseSqrt().cwiseInverse().asDiagonal() * factor;
  const auto [squares, axes] = leading_eigenpairs(g.transpose() * g, g.cols());
  const Vector shrink = (1 + (1 - squares.array()).max(0).sqrt()).inverse();
  const Matrix normal = random.normals(prior.size(), count), basis = g * axes;
  const Matrix along = shrink.asDiagonal() * Matrix(basis.transpose() * normal);
  return prior.cwiseSqrt().asDiagonal() * Matrix(normal - basis * along);
}

}  // namespace mlpselect
