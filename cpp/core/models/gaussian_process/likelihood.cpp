#include "core/models/gaussian_process/likelihood.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/parallel.hpp"
#include "core/linalg/kernels.hpp"
#include "core/linalg/simd.hpp"

namespace mlpselect::gaussian_process {
namespace {

// sums[k] += the sum of panel(i, j) (z_ik - z_jk)^2, over a panel of one run of columns.
MLPSELECT_KERNEL void add_weighted_squares(double* sums, In panel, In z, Index rows, Index inputs) {
  using namespace simd;
  for (Index k = 0; k < inputs; ++k) {
    const double* column = z.column(k);
    Packet total[kRun];
    MLPSELECT_UNROLL for (Index j = 0; j < kRun; ++j) total[j] = broadcast(0);
    for (Index i = 0; i < rows; i += kWidth) {
      const Packet left = load(column + i);
      MLPSELECT_UNROLL for (Index j = 0; j < kRun; ++j) {
        const Packet gap = subtract(left, broadcast(column[j]));
        total[j] = multiply_add(multiply(gap, gap), load(panel.column(j) + i), total[j]);
      }
    }
    MLPSELECT_UNROLL for (Index j = 1; j < kRun; ++j) total[0] = add(total[0], total[j]);
    sums[k] += sum(total[0]);
  }
}

}  // namespace

Likelihood::Likelihood(Observations rows, double constant_variance)
    : rows_(std::move(rows)),
      count_(rows_.y.size()),
      padded_(whole_runs(count_)),
      inputs_(rows_.x.cols()),
      kernel_(Vector::Zero(inputs_ + 2), constant_variance),
      square_(padded_square(count_)),
      decays_(padded_square(count_)),
      inverse_factor_(padded_square(count_)),
      factor_(count_),
      alpha_(Vector::Zero(padded_)) {}

double Likelihood::evaluate(const Vector& logs) {
  kernel_ = Kernel(logs, kernel_.constant_variance);
  scaled_ = kernel_.scaled(rows_.x);
  noise_ = kernel_.noise_of(rows_.weights);
  kernel_.fill_lower(square_, &decays_, scaled_, count_);
  if (!factor_.factorise(square_, noise_)) return kInfinity;
  Vector alpha = rows_.y;
  factor_.solve(alpha);
  alpha_.head(count_) = alpha;
  const double value = (rows_.y.dot(alpha) + factor_.log_determinant()) / 2;
  return std::isfinite(value) ? value : kInfinity;
}

// inverse(K) = U U', where U = inverse(L') is upper triangular.
void Likelihood::invert() {
  inverse_factor_.setZero();
  inverse_factor_.diagonal().setOnes();
  const Out upper = view(inverse_factor_);
  for (Index first = 0; first < padded_; first += kPanel) {
    const Index height = std::min(kPanel, padded_ - first);
    factor_.whiten(upper.from(first, 0), height, first);
    assign_product(view(square_).from(first, 0), upper.from(first, first),
                   transposed(In(upper.from(0, first))), height, padded_ - first, first + height);
  }
}

// Each entry is trace(W dK) / 2, with W = inverse(K) - alpha alpha'.
Vector Likelihood::gradient() {
  invert();
  Vector gradient = Vector::Zero(inputs_ + 2);
  Matrix panel(column_stride(count_), kRun);
  for (Index first = 0; first < padded_ && inputs_ > 0; first += kRun) {
    stop_if_interrupted();
    const Index height = padded_ - first;
    for (Index j = first; j < first + kRun; ++j) {
      panel.col(j - first).head(height) =
          (square_.col(j).segment(first, height) - alpha_[j] * alpha_.tail(height))
              .cwiseProduct(decays_.col(j).segment(first, height));
    }
    panel.topRows(kRun) *= 0.5;  // its pairs are there in both orders
    add_weighted_squares(gradient.data(), view(panel), view(scaled_).from(first, 0), height,
                         inputs_);
  }

  // The signal's part of K is K less the rest, and trace(W K) = rows - y' alpha.
  const auto alpha = alpha_.head(count_);
  const Vector diagonal = square_.diagonal().head(count_) - alpha.cwiseAbs2();
  Vector ones = Vector::Ones(count_);
  factor_.solve(ones);
  const double of_noise = kernel_.noise_variance * diagonal.cwiseQuotient(rows_.weights).sum();
  const double of_constant = kernel_.constant_variance * (ones.sum() - alpha.sum() * alpha.sum() +
                                                          Kernel::kJitter * diagonal.sum());
  gradient[inputs_] = static_cast<double>(count_) - rows_.y.dot(alpha) - of_noise - of_constant;
  gradient[inputs_ + 1] = of_noise;
  return gradient;
}

Matrix Likelihood::information() {
  for (Index first = 0; first + kRun < padded_; first += kRun) {
    const Index below = first + kRun;
    decays_.block(first, below, kRun, padded_ - below) =
        decays_.block(below, first, padded_ - below, kRun).transpose();
  }
  // With G the decays, input k's column is the sum over j of G_ij alpha_j (z_ik - z_jk)^2, and the
  // square expands into three products with G.
  Matrix terms = Matrix::Zero(column_stride(count_), 2 * inputs_ + 1), sums = terms;
  const auto z = scaled_.topRows(padded_);
  terms.col(2 * inputs_).head(padded_) = alpha_;
  terms.block(0, 0, padded_, inputs_) = alpha_.asDiagonal() * z;
  terms.block(0, inputs_, padded_, inputs_) = alpha_.asDiagonal() * z.cwiseAbs2();
  for (Index first = 0; first < padded_; first += kBlock) {
    stop_if_interrupted();
    add_cross_product(view(sums).from(first, 0), view(decays_).from(0, first),
                      std::min(kBlock, padded_ - first), view(terms), terms.cols(), padded_);
  }

  const Index size = inputs_ + 2;
  Matrix u = Matrix::Zero(column_stride(size), padded_);
  for (Index i = 0; i < count_; ++i) {
    for (Index k = 0; k < inputs_; ++k) {
      u(k, i) = z(i, k) * (z(i, k) * sums(i, 2 * inputs_) - 2 * sums(i, k)) + sums(i, inputs_ + k);
    }
    u(inputs_ + 1, i) = 2 * kernel_.noise_variance / rows_.weights[i] * alpha_[i];
  }
  u.row(inputs_).head(count_) = 2 * (rows_.y.array() - kernel_.constant_variance * alpha_.sum() -
                                     noise_.array() * alpha_.head(count_).array());
  factor_.whiten(view(u), whole_runs(size));
  const Matrix whitened = u.transpose();
  Matrix information = padded_square(size);
  add_lower_cross_product(view(information), view(whitened), view(whitened), size, padded_);
  return information / 2;
}

}  // namespace mlpselect::gaussian_process
