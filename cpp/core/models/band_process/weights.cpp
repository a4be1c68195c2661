#include "core/models/band_process/weights.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/parallel.hpp"
#include "core/linalg/cholesky.hpp"
#include "core/linalg/kernels.hpp"
#include "core/models/band_process/member.hpp"
#include "core/models/gaussian_process/kernel.hpp"

namespace mlpselect::band_process {
namespace {

// A weight that falls further would turn subnormal, which is slow.
constexpr double kLeastWeight = 1e-30;
constexpr double kFirstNoise = 0.01;
// Of the prior variance. Below it, rounding in the inverse would steer the weights.
constexpr double kLeastNoise = 1e-11;
// The weights part only once their common size is known, and stop short of the evidence's peak,
// which on few rows is overfitted.
constexpr Index kTiedRounds = 5, kFreeRounds = 15;

// A kernel's lower triangle is one column, so that a round reads the bank in two long products.
Index packed_size(Index rows) { return whole_runs(rows * (rows + 1) / 2); }

void pack(const Matrix& square, Index rows, double* to) {
  for (Index j = 0; j < rows; ++j) to = std::copy_n(&square(j, j), rows - j, to);
}

Matrix bank_of(const Job& job, const std::vector<Index>& rows) {
  const Index n = static_cast<Index>(rows.size()), padded = whole_runs(n);
  const auto own_rows = [&](const Matrix& all) {
    Matrix own = Matrix::Zero(padded, all.cols());
    for (Index j = 0; j < all.cols(); ++j)
      for (Index i = 0; i < n; ++i) own(i, j) = all(rows[static_cast<std::size_t>(i)], j);
    return own;
  };
  Matrix bank =
      Matrix::Zero(packed_size(n), job.ends.size() + static_cast<Index>(job.points.size()));
  Matrix square = padded_square(n);
  const Matrix x = own_rows(job.x);
  Index k = 0;
  for (Index first = 0; k < job.ends.size(); first = job.ends[k++]) {
    const In band = view(x).from(0, first);
    assign_product(view(square), band, transposed(band), padded, job.ends[k] - first, padded);
    pack(square, n, &bank(0, k));
  }
  for (const Matrix& points : job.points) {
    const gaussian_process::Kernel unit(Vector::Zero(points.cols() + 2), {points.cols(), 0});
    unit.fill_lower(square, unit.scaled(own_rows(points)), n);
    pack(square, n, &bank(0, k++));
  }
  return bank;
}

class Evidence {
 public:
  Evidence(Vector y, Vector row_weights)
      : n_(y.size()),
        y_(std::move(y)),
        row_weights_(std::move(row_weights)),
        square_(padded_square(n_)),
        packed_(Matrix::Zero(packed_size(n_), 2)),
        factor_(n_) {}

  // False if K has no factor.
  bool evaluate(const Matrix& bank, Weights& fit) {
    assign_product(view(packed_), view(bank), {fit.weights.data(), 1, 0}, bank.rows(), bank.cols(),
                   1);
    const double* from = packed_.data();
    for (Index j = 0; j < n_; ++j)
      for (Index i = j; i < n_; ++i) square_(i, j) = *from++ + kConstantVariance;
    fit.noise = std::max(fit.noise, kLeastNoise * square_.diagonal().head(n_).mean());
    if (!factor_.factorise(square_, fit.noise / row_weights_.array())) return false;
    alpha_ = y_;
    factor_.solve(alpha_);
    fit.log_evidence = -(y_.dot(alpha_) + factor_.log_determinant()) / 2;
    return std::isfinite(fit.log_evidence);
  }

  // MacKay's fixed point: w_k <- w_k alpha' K_k alpha / trace(inverse(K) K_k), and so the noise.
  Weights updated(const Matrix& bank, Weights fit) {
    invert();
    double *fits = &packed_(0, 0), *traces = &packed_(0, 1), noise_fit = 0, noise_trace = 0;
    for (Index j = 0; j < n_; ++j) {
      *fits++ = alpha_[j] * alpha_[j];
      *traces++ = square_(j, j);
      noise_fit += alpha_[j] * alpha_[j] / row_weights_[j];
      noise_trace += square_(j, j) / row_weights_[j];
      for (Index i = j + 1; i < n_; ++i) {
        *fits++ = 2 * alpha_[i] * alpha_[j];
        *traces++ = 2 * square_(i, j);
      }
    }
    Matrix sums = Matrix::Zero(whole_runs(bank.cols()), 2);
    add_cross_product(view(sums), view(bank), bank.cols(), view(packed_), 2, bank.rows());
    for (Index k = 0; k < bank.cols(); ++k) {
      const double ratio = sums(k, 1) > 0 ? sums(k, 0) / sums(k, 1) : 0;
      fit.weights[k] = std::max(fit.weights[k] * ratio, kLeastWeight);
    }
    fit.noise *= noise_fit / noise_trace;
    return fit;
  }

 private:
  // inverse(K) = U U' with U upper triangular. Its lower triangle takes the place of K's.
  void invert() {
    const Matrix upper = factor_.inverse_factor();
    const Index padded = whole_runs(n_);
    for (Index first = 0; first < padded; first += kPanel) {
      const Index rows = std::min(kPanel, padded - first);
      assign_product(view(square_).from(first, 0), view(upper).from(first, first),
                     transposed(view(upper).from(0, first)), rows, padded - first, first + rows);
    }
    square_.middleRows(n_, padded - n_).setZero();
    square_.middleCols(n_, padded - n_).setZero();
  }

  Index n_;
  Vector y_, row_weights_, alpha_;
  Matrix square_, packed_;
  Cholesky factor_;
};

// A round that rounding errors spoil ends the climb at the round before it.
Weights climb(Evidence& evidence, const Matrix& bank, Weights fit, Index rounds) {
  if (!evidence.evaluate(bank, fit)) return {fit.weights, fit.noise, -kInfinity};
  for (Index round = 0; round < rounds; ++round) {
    Weights next = evidence.updated(bank, fit);
    stop_if_interrupted();
    if (!evidence.evaluate(bank, next)) break;
    fit = std::move(next);
  }
  return fit;
}

Weights fit_output(const Job& job, Index output) {
  std::vector<Index> rows;
  for (Index i = 0; i < job.y.rows(); ++i)
    if (!std::isnan(job.y(i, output))) rows.push_back(i);
  const Matrix bank = bank_of(job, rows), sum = bank.rowwise().sum();
  Evidence evidence(job.y.col(output)(rows), job.row_weights(rows));
  Weights fit =
      climb(evidence, sum, {Vector::Constant(1, kConstantVariance / bank.cols()), kFirstNoise, 0},
            kTiedRounds);
  fit.weights.setConstant(bank.cols(), double{fit.weights[0]});
  return climb(evidence, bank, fit, kFreeRounds);
}

}  // namespace

std::vector<Weights> weigh(const Job& job) {
  std::vector<Weights> fits(job.y.cols());
  for_each(job.y.cols(), [&](Index output) { fits[output] = fit_output(job, output); });
  return fits;
}

}  // namespace mlpselect::band_process
