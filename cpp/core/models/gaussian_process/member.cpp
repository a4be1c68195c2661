#include <mutex>

#include "core/base/parallel.hpp"
#include "core/models/gaussian_process/model.hpp"
#include "core/models/gaussian_process/prediction.hpp"

namespace mlpselect::gaussian_process {
namespace {

// Factors of up to this many cells in all are kept between calls. Larger ones are made each time.
constexpr Index kKeptCells = 19'000'000;

// For each output, the mean of a process for each draw of its hyperparameters.
class Processes final : public Member {
 public:
  Processes(const Record& record, Inputs own_inputs)
      : Member(std::move(own_inputs), covariance_in(record)),
        record_(record),
        draws_(record["logs"].extent(1)),
        centres_(record["centres"].matrix(Record::kAny, inputs->width())),
        coefficients_(record["coefficients"].matrix(outputs() * draws_, centres_.rows())),
        weights_(record["centre_weights"].matrix(outputs() * draws_, centres_.rows())),
        kept_(outputs()) {
    require(draws_ > 0 && centres_.rows() > 0, "a process has no draws or no centres");
    const Matrix logs = record["logs"].matrix(outputs() * draws_, form_in(record, 0).size());
    for (Index o = 0; o < outputs(); ++o) {
      const Form form = form_in(record, o);
      for (Index s = 0; s < draws_; ++s) kernels_.emplace_back(logs.row(o * draws_ + s), form);
    }
  }

  Matrix means(const Matrix& z) const override {
    Matrix result(z.rows(), outputs());
    for (Index o = 0; o < outputs(); ++o) result.col(o) = means_of_draws(o, z).rowwise().mean();
    return result;
  }

  Moments moments(const Matrix& z) const override {
    Matrix mean(z.rows(), outputs()), variances = mean;
    for (Index o = 0; o < outputs(); ++o) {
      const Matrix each = means_of_draws(o, z);
      mean.col(o) = each.rowwise().mean();
      variances.col(o) = variance(*conditioned(o), each, z);
    }
    return correlated(mean, variances);
  }

  std::vector<Matrix> slopes(const Matrix& z) const override {
    std::vector<Matrix> result(outputs(), Matrix::Zero(z.rows(), z.cols()));
    for (Index k = 0; k < outputs() * draws_; ++k)
      result[k / draws_] +=
          gaussian_process::slopes(kernels_[k], centres_, coefficients_.row(k), z) / draws_;
    return result;
  }

  std::vector<Matrix> deviations(const Matrix& z, Index count, Random& random) const override {
    const auto process = [&](Index o) {
      const auto own = conditioned(o);
      const auto between = [=](const Matrix& a, const Matrix& b) {
        Matrix total = offsets(means_of_draws(o, a)) * offsets(means_of_draws(o, b)).transpose();
        for (const Conditioned& draw : *own) total += draw.covariance(a, b);
        return Matrix(total / draws_);
      };
      return Process{between,
                     [=](const Matrix& a) { return variance(*own, means_of_draws(o, a), a); }};
    };
    return joint_deviations(process, z, count, random);
  }

  Record record() const override { return record_; }
  Index rows_at_once() const override {
    return keeps_factors() ? Member::rows_at_once() : 4 * centres_.rows();
  }

 private:
  using Draws = std::shared_ptr<const std::vector<Conditioned>>;

  bool keeps_factors() const {
    return coefficients_.size() * (centres_.rows() + centres_.cols()) <= kKeptCells;
  }
  static Matrix offsets(const Matrix& means) {
    return means.colwise() - Vector(means.rowwise().mean());
  }

  // Rows x draws.
  Matrix means_of_draws(Index output, const Matrix& z) const {
    Matrix values(z.rows(), draws_);
    for (Index s = 0, k = output * draws_; s < draws_; ++s, ++k)
      values.col(s) = mean(kernels_[k], centres_, coefficients_.row(k), z);
    return values;
  }

  // The draws' disagreement included.
  Vector variance(const std::vector<Conditioned>& draws, const Matrix& means,
                  const Matrix& z) const {
    Vector total = offsets(means).rowwise().squaredNorm();
    for (const Conditioned& draw : draws) total += draw.variance(z);
    return total / draws_;
  }

  Draws conditioned(Index output) const {
    std::unique_lock lock(mutex_);
    if (kept_[output]) return kept_[output];
    if (!keeps_factors()) lock.unlock();
    auto made = std::make_shared<std::vector<Conditioned>>();
    for (Index k = output * draws_; k < (output + 1) * draws_; ++k)
      made->emplace_back(kernels_[k], centres_, weights_.row(k));
    if (keeps_factors()) kept_[output] = made;
    return made;
  }

  Record record_;
  Index draws_;
  Matrix centres_, coefficients_, weights_;
  std::vector<Kernel> kernels_;
  mutable std::mutex mutex_;
  mutable std::vector<Draws> kept_;
};

}  // namespace

Form form_in(const Record& record, Index output) {
  const Index inputs = record["centres"].extent(1), outputs = record["logs"].extent(0);
  const Record& are_smooth = record["are_smooth"];
  require(0 <= output && output < outputs, "the process has no such output");
  return {inputs, record["constant_variance"].number(),
          !are_smooth.is_null() && are_smooth.vector(outputs)[output] != 0,
          Ramps(record["ramps"], inputs)};
}

std::shared_ptr<const Member> read(const Record& record, Inputs inputs) {
  return std::make_shared<Processes>(record, std::move(inputs));
}

}  // namespace mlpselect::gaussian_process
