#include "core/network/noise.hpp"

#include "core/linalg/kernels.hpp"
#include "core/linalg/simd.hpp"

namespace mlpselect {

Noise::Noise(Index rows, Index outputs, Columns gap_counts)
    : weighted_(rows, outputs),
      gap_counts_(std::move(gap_counts)),
      scatter_(Matrix::Zero(outputs, outputs)),
      covariance_(scatter_),
      factor_(scatter_),
      whitener_(scatter_),
      precision_(scatter_) {}

Noise::Noise(const Matrix& covariance) : Noise(0, covariance.rows()) {
  covariance_ = covariance;
  invert_covariance();
}

double Noise::fit(const NoiseLaw& law, const Columns& residuals, const Columns& row_weights,
                  double m, const Noise* nearby) {
  const bool starts_nearby = law.is_student() && nearby;
  if (!starts_nearby) gather_scatter(residuals, row_weights);
  if (law.is_known()) {
    covariance_ = law.covariance;
  } else if (starts_nearby) {
    covariance_ = nearby->covariance_;
  } else {
    estimate_covariance(m);
  }
  invert_covariance();
  const double misfit = law.is_student() ? fit_student(law, residuals, row_weights, m)
                        : law.is_known() ? precision_.cwiseProduct(scatter_).sum() / 2
                                         : m / 2 * log_determinant_;
  return std::isfinite(misfit) ? misfit : kInfinity;
}

void Noise::estimate_covariance(double m) {
  covariance_ = scatter_ / m;
  covariance_.diagonal().array() += kNoiseFloor;
}

// The floor enters as the term (m/2) floor tr(inverse(C)), which is what adds it to S/m.
double Noise::fit_student(const NoiseLaw& law, const Columns& residuals, const Columns& row_weights,
                          double m) {
  const double v = law.freedom;
  const Index rows = residuals.block_rows();
  double total = reweigh(v, residuals, row_weights);
  double last_change = kInfinity;
  for (int round = 0; !law.is_known() && round < 200; ++round) {
    // At the solution the weights add up to `due`. Rescaling by their ratio (Kent, Tyler and
    // Vardi, 1994) keeps the solution and gets there several times sooner.
    const double due = m * (1 + kNoiseFloor * precision_.trace() / v);
    estimate_covariance(m);
    covariance_ *= due / total;
    change_ = precision_.lazyProduct(covariance_);
    change_.diagonal().array() -= 1;
    invert_covariance();
    total = reweigh(v, residuals, row_weights);
    const double change = change_.cwiseProduct(change_.transpose()).sum();
    const bool only_rounding_is_left = change < 1e-9 && change >= last_change;
    if (!(change > 1e-15) || only_rounding_is_left) break;
    last_change = change;
  }
  double sum = 0;
  for (Index b = 0; b < residuals.blocks(); ++b) {
    const auto r = Eigen::ArrayXd::Map(distances_.block(b).data, rows);
    sum += (Eigen::ArrayXd::Map(row_weights.block(b).data, rows) * (r * (1 / v)).log1p()).sum();
  }
  sum *= (v + residuals.columns()) / 2;
  for (Index i = 0; i < gap_counts_.rows(); ++i) {
    sum -= row_weights(i, 0) * gap_counts_(i, 0) / 2 * std::log1p(distances_(i, 0) / v);
  }
  return law.is_known() ? sum : sum + m / 2 * (log_determinant_ + kNoiseFloor * precision_.trace());
}

double Noise::reweigh(double freedom, const Columns& residuals, const Columns& row_weights) {
  using namespace simd;
  const Index d = residuals.columns(), rows = residuals.block_rows();
  if (distances_.rows() != residuals.rows()) {
    distances_ = student_counts_ = Columns(residuals.rows(), 1);
  }
  const Packet v = broadcast(freedom), v_plus_d = broadcast(freedom + d);
  Packet total = broadcast(0);
  for (Index b = 0; b < residuals.blocks(); ++b) {
    const Out whitened = weighted_.block(b);
    assign_product(whitened, residuals.block(b), transposed(view(whitener_)), rows, d, d);
    for (Index i = 0; i < rows; i += kWidth) {
      Packet r = broadcast(0);
      for (Index o = 0; o < d; ++o) {
        r = multiply_add(load(whitened.column(o) + i), load(whitened.column(o) + i), r);
      }
      const Packet shape = gap_counts_.rows() > 0
                               ? subtract(v_plus_d, load(gap_counts_.block(b).data + i))
                               : v_plus_d;
      const Packet weight = multiply(load(row_weights.block(b).data + i), divide(shape, add(v, r)));
      store(distances_.block(b).data + i, r);
      store(student_counts_.block(b).data + i, weight);
      total = add(total, weight);
    }
  }
  gather_scatter(residuals, student_counts_);
  return sum(total);
}

void Noise::gather_scatter(const Columns& residuals, const Columns& row_weights) {
  const Index d = scatter_.rows(), rows = residuals.block_rows();
  scatter_.setZero();
  for (Index b = 0; b < residuals.blocks(); ++b) {
    scale_rows(weighted_.block(b), residuals.block(b), row_weights.block(b).data, rows, d);
    add_cross_product(view(scatter_), weighted_.block(b), d, residuals.block(b), d, rows);
  }
}

// Plain loops: d is tiny, and this runs at every evaluation, where a library call's set-up shows.
void Noise::invert_covariance() {
  const Index d = covariance_.rows();
  log_determinant_ = 0;
  for (Index i = 0; i < d; ++i) {
    for (Index j = 0; j <= i; ++j) {
      double rest = covariance_(i, j);
      for (Index k = 0; k < j; ++k) rest -= factor_(i, k) * factor_(j, k);
      if (j < i) {
        factor_(i, j) = rest * whitener_(j, j);
      } else {
        log_determinant_ += std::log(rest);
        factor_(i, i) = std::sqrt(rest);
        whitener_(i, i) = 1 / factor_(i, i);
      }
    }
    for (Index j = 0; j < i; ++j) {
      double sum = 0;
      for (Index k = j; k < i; ++k) sum += factor_(i, k) * whitener_(k, j);
      whitener_(i, j) = -sum * whitener_(i, i);
    }
  }
  for (Index i = 0; i < d; ++i) {
    for (Index j = 0; j <= i; ++j) {
      double sum = 0;
      for (Index k = i; k < d; ++k) sum += whitener_(k, i) * whitener_(k, j);
      precision_(i, j) = precision_(j, i) = sum;
    }
  }
}

}  // namespace mlpselect
