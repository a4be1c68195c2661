#include "core/models/compact/model.hpp"

#include "core/models/network_member.hpp"

namespace mlpselect::compact {
namespace {

constexpr double kMostLog = 30;  // a linear spread has no bound, and would overflow far outside

NetworkMember bare_network(const Record& record, const Inputs& inputs, Index outputs) {
  const Network network = network_of(record, inputs->width(), outputs);
  return {inputs,
          network,
          {record["theta"].vector(network.weight_count()), 0, Matrix::Identity(outputs, outputs)}};
}

class Imitation final : public Member {
 public:
  Imitation(const Record& record, const Inputs& own_inputs)
      : Member(own_inputs, covariance_in(record)),
        record_(record),
        centre_(bare_network(record["centre"], inputs, outputs())),
        spread_(bare_network(record["spread"], inputs, 2 * outputs())) {}

  Matrix means(const Matrix& z) const override { return centre_.means(z); }
  std::vector<Matrix> slopes(const Matrix& z) const override { return centre_.slopes(z); }
  Record record() const override { return record_; }
  bool has_varying_noise() const override { return true; }

  Moments moments(const Matrix& z) const override {
    const auto [function, noise] = variances(z);
    Moments result = correlated(means(z), function);
    result.noise = correlated({}, noise).function;
    return result;
  }

  // Random mixes of the inputs and the first units, so that near rows move together.
  std::vector<Matrix> deviations(const Matrix& z, Index count, Random& random) const override {
    const Matrix units = centre_.first_units(z), sizes = variances(z).first.cwiseSqrt();
    Matrix shapes(z.rows(), 1 + z.cols() + units.cols());
    shapes << Vector::Ones(z.rows()), z, units;
    for (auto row : shapes.rowwise()) row /= row.stableNorm();
    std::vector<Matrix> values = correlated_normals(shapes.cols(), count, random);
    for (Index o = 0; o < outputs(); ++o)
      values[o] = sizes.col(o).asDiagonal() * Matrix(shapes * values[o]);
    return values;
  }

 private:
  // Of the function and of the noise. The spread gives the log of their sum, then of their ratio.
  std::pair<Matrix, Matrix> variances(const Matrix& z) const {
    const Eigen::ArrayXXd grown = spread_.means(z).array().max(-kMostLog).min(kMostLog).exp();
    const Eigen::ArrayXXd noise = grown.leftCols(outputs()) / (1 + grown.rightCols(outputs()));
    return {noise * grown.rightCols(outputs()), noise};
  }

  Record record_;
  NetworkMember centre_, spread_;
};

}  // namespace

std::shared_ptr<const Member> read(const Record& record, Inputs inputs) {
  return std::make_shared<Imitation>(record, inputs);
}

}  // namespace mlpselect::compact
