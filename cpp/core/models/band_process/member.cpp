#include "core/models/band_process/member.hpp"

#include <mutex>

#include "core/linalg/cholesky.hpp"
#include "core/models/band_process/model.hpp"
#include "core/models/gaussian_process/prediction.hpp"

namespace mlpselect::band_process {
namespace {

namespace gp = gaussian_process;

constexpr double kLargestValue = 1e100;  // far outside any data; it keeps a variance finite

// Of one output.
struct Factorised {
  IndexVector rows;  // those that have it
  Cholesky factor;
};

class Kernels {
 public:
  explicit Kernels(Bands own) : bands(std::move(own)), scores(bands.rows * bands.projection) {}

  gp::Kernel bend(Index output, Index k) const {
    Vector logs(scores.cols() + 2);
    logs << bands.length_scales.row(k).array().log().transpose(),
        std::log(bands.bend_variances(output, k)) / 2, 0;
    return {logs, {scores.cols(), 0}};
  }

  template <class Visit>
  void for_bends(Index output, const Visit& visit) const {
    for (Index k = 0; k < bands.length_scales.rows(); ++k) {
      if (bands.bend_variances(output, k) > 0) visit(bend(output, k));
    }
  }

  Matrix between(Index output, const Matrix& a, const Matrix& b, const Matrix& b_scores) const {
    const Matrix weighted = a * bands.column_variances.row(output).asDiagonal(),
                 a_scores = a * bands.projection;
    Matrix values = weighted * b.transpose();
    for_bends(output, [&](const gp::Kernel& kernel) {
      values += gp::kernel_between(kernel, a_scores, b_scores);
    });
    return values.array() + kConstantVariance;
  }

  Factorised factorise(Index output) const {
    const IndexVector own = where(bands.row_precisions.row(output).transpose().array() > 0);
    Matrix square = padded_square(own.size());
    square.topLeftCorner(own.size(), own.size()) =
        between(output, bands.rows, bands.rows, scores)(own, own);
    Factorised found{own, Cholesky(own.size())};
    if (!found.factor.factorise(square, bands.row_precisions.row(output)(own).cwiseInverse()))
      throw Refusal("a band process's kernel is singular. Look for extreme spectra.");
    return found;
  }

  const Bands bands;
  const Matrix scores;
};

class BandMember final : public Member {
 public:
  using Factors = std::vector<std::optional<Factorised>>;

  BandMember(Inputs own_inputs, Kernels kernels, Matrix coefficients, Matrix own_covariance,
             Factors factors)
      : Member(std::move(own_inputs), std::move(own_covariance)),
        kernels_(std::move(kernels)),
        coefficients_(std::move(coefficients)),
        line_(Matrix(coefficients_ * kernels_.bands.rows)
                  .cwiseProduct(kernels_.bands.column_variances)
                  .transpose()),
        factors_(std::move(factors)) {}

  Matrix means(const Matrix& z) const override {
    const Matrix scores = z * kernels_.bands.projection;
    Matrix result = z * line_;
    for (Index o = 0; o < outputs(); ++o) {
      result.col(o).array() += kConstantVariance * coefficients_.row(o).sum();
      kernels_.for_bends(o, [&](const gp::Kernel& kernel) {
        result.col(o) += gp::mean(kernel, kernels_.scores, coefficients_.row(o), scores);
      });
    }
    return result;
  }

  Moments moments(const Matrix& z) const override {
    Matrix variances(z.rows(), outputs());
    for (Index o = 0; o < outputs(); ++o) variances.col(o) = variance(o, z);
    return correlated(means(z), variances);
  }

  std::vector<Matrix> slopes(const Matrix& z) const override {
    const Matrix scores = z * kernels_.bands.projection;
    std::vector<Matrix> result;
    for (Index o = 0; o < outputs(); ++o) {
      Matrix by_scores = 0 * scores;
      kernels_.for_bends(o, [&](const gp::Kernel& kernel) {
        by_scores += gp::slopes(kernel, kernels_.scores, coefficients_.row(o), scores);
      });
      result.push_back(Matrix(by_scores * kernels_.bands.projection.transpose()).rowwise() +
                       line_.col(o).transpose());
    }
    return result;
  }

  std::vector<Matrix> deviations(const Matrix& z, Index count, Random& random) const override {
    const auto process = [&](Index o) {
      const auto between = [=](const Matrix& a, const Matrix& b) {
        return Matrix(kernels_.between(o, a, b, b * kernels_.bands.projection) -
                      explained(o, a) * explained(o, b).transpose());
      };
      return Process{between, [=](const Matrix& a) { return variance(o, a); }};
    };
    return joint_deviations(process, z, count, random);
  }

  Record record() const override {
    const Bands& bands = kernels_.bands;
    return Record::Fields{{"kind", "band_process"},
                          {"column_variances", bands.column_variances},
                          {"projection", bands.projection},
                          {"length_scales", bands.length_scales},
                          {"bend_variances", bands.bend_variances},
                          {"rows", bands.rows},
                          {"row_precisions", bands.row_precisions},
                          {"coefficients", coefficients_},
                          {"covariance", covariance}};
  }

 private:
  // k(z, rows) inverse(L').
  Matrix explained(Index output, const Matrix& z) const {
    std::unique_lock lock(mutex_);
    if (!factors_[output]) factors_[output] = kernels_.factorise(output);
    lock.unlock();
    const auto& [own, factor] = *factors_[output];
    Matrix values = Matrix::Zero(whole_runs(z.rows()), whole_runs(own.size()));
    values.topLeftCorner(z.rows(), own.size()) =
        kernels_.between(output, z, kernels_.bands.rows, kernels_.scores)(all, own);
    factor.whiten(view(values), values.rows());
    return values.topLeftCorner(z.rows(), own.size());
  }

  Vector variance(Index output, const Matrix& rows) const {
    const Matrix z = rows.cwiseMax(-kLargestValue).cwiseMin(kLargestValue);
    const Vector linear = z.cwiseAbs2() * kernels_.bands.column_variances.row(output).transpose();
    const double rest = kernels_.bands.bend_variances.row(output).sum() + kConstantVariance;
    return (linear - explained(output, z).rowwise().squaredNorm()).array() + rest;
  }

  Kernels kernels_;
  Matrix coefficients_;  // outputs x rows: the mean is their sum with the kernel
  Matrix line_;          // the linear kernels' part of that: inputs x outputs
  mutable std::mutex mutex_;
  mutable Factors factors_;
};

}  // namespace

std::shared_ptr<const Member> conditioned(Inputs inputs, Bands bands, const Matrix& y,
                                          const Vector& noise) {
  Kernels kernels(std::move(bands));
  BandMember::Factors factors;
  Matrix coefficients = Matrix::Zero(y.cols(), y.rows()), errors = y;
  for (Index o = 0; o < y.cols(); ++o) {
    const auto& [own, factor] = *factors.emplace_back(kernels.factorise(o));
    Vector values = y.col(o)(own);
    factor.solve(values);
    coefficients.row(o)(own) = values;
    // Each row's leave-one-out error, in its own deviations.
    if (y.cols() > 1)
      errors.col(o)(own) = values.cwiseQuotient(factor.inverse_diagonal().cwiseSqrt());
  }
  const Matrix covariance = with_deviations(correlation_across_gaps(errors), noise.cwiseSqrt());
  return std::make_shared<BandMember>(std::move(inputs), std::move(kernels), coefficients,
                                      covariance, std::move(factors));
}

std::shared_ptr<const Member> read(const Record& record, Inputs inputs) {
  const Matrix covariance = covariance_in(record);
  const Index d = covariance.rows(), p = inputs->width(), n = record["rows"].extent(0);
  Bands bands{record["column_variances"].matrix(d, p),
              record["projection"].matrix(p),
              {},
              {},
              record["rows"].matrix(n, p),
              record["row_precisions"].matrix(d, n)};
  bands.length_scales = record["length_scales"].matrix(Record::kAny, bands.projection.cols());
  bands.bend_variances = record["bend_variances"].matrix(d, bands.length_scales.rows());
  require((bands.row_precisions.array() > 0).rowwise().any().all(), "an output has no rows");
  return std::make_shared<BandMember>(std::move(inputs), Kernels(std::move(bands)),
                                      record["coefficients"].matrix(d, n), covariance,
                                      BandMember::Factors(d));
}

}  // namespace mlpselect::band_process
