#include "core/kernels/cholesky.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/parallel.hpp"
#include "core/kernels/kernels.hpp"
#include "core/kernels/simd.hpp"

namespace mlpselect {
namespace {
using Run = Eigen::Matrix<double, kRun, 1>;
using Corner = Eigen::Matrix<double, kRun, kRun>;
}  // namespace

Cholesky::Cholesky(Index size)
    : size_(size),
      padded_(whole_runs(size)),
      lower_(padded_square(size)),
      reciprocals_(padded_),
      corner_inverses_(kRun, padded_) {}

bool Cholesky::factorise(const Matrix& matrix, const Vector& diagonal, double shift) {
  const Out l = view(lower_);
  for (Index first = 0; first < padded_; first += kRun) {
    stop_if_interrupted();
    const Index height = padded_ - first;
    for (Index j = first; j < first + kRun; ++j) {
      const double* from = &matrix(first, j);
      double* to = &lower_(first, j);
      simd::for_packets(height, [=](Index i) { simd::store(to + i, simd::load(from + i)); });
      lower_(j, j) += j < size_ ? diagonal[j] + shift : 1;
    }
    const In done = l.from(first, 0);
    subtract_product(l.from(first, first), done, transposed(done), height, first, kRun);
    if (!factorise_corner(first)) return false;
    divide_by_corner(l.from(first + kRun, first), height - kRun, first);
    corner_inverses_.middleCols<kRun>(first) = Corner::Identity();
    divide_by_corner(view(corner_inverses_).from(0, first), kRun, first);
  }
  return true;
}

bool Cholesky::factorise_shifted(const Matrix& matrix, const Vector& diagonal) {
  if (factorise(matrix, diagonal)) return true;
  const double scale = matrix.diagonal().maxCoeff();
  for (double shift = 1e-15; shift < 1; shift *= 10) {
    if (factorise(matrix, diagonal, shift * scale)) return true;
  }
  return false;
}

bool Cholesky::factorise_corner(Index first) {
  Corner corner = lower_.block<kRun, kRun>(first, first);
  MLPSELECT_UNROLL for (Index j = 0; j < kRun; ++j) {
    const double pivot = corner(j, j);
    if (!(pivot > 0)) return false;
    // Dividing by the pivot, not by its root, keeps the slow root off the critical path.
    const double reciprocal = 1 / pivot;
    MLPSELECT_UNROLL for (Index k = j + 1; k < kRun; ++k) {
      corner.col(k) -= corner.col(j) * (corner(k, j) * reciprocal);
    }
    reciprocals_[first + j] = std::sqrt(reciprocal);
    lower_.block<kRun, 1>(first, first + j) = corner.col(j) * reciprocals_[first + j];
  }
  return true;
}

void Cholesky::divide_by_corner(Out panel, Index rows, Index first) const {
  using namespace simd;
  const In corner = view(lower_).from(first, first);
  const double* reciprocals = &reciprocals_[first];
  for (Index row = 0; row < rows; row += kWidth) {
    Packet x[kRun];
    MLPSELECT_UNROLL for (Index j = 0; j < kRun; ++j) {
      x[j] = load(panel.column(j) + row);
      MLPSELECT_UNROLL for (Index k = 0; k < j; ++k) {
        x[j] = multiply_subtract(x[k], broadcast(corner.column(k)[j]), x[j]);
      }
      x[j] = multiply(x[j], broadcast(reciprocals[j]));
    }
    MLPSELECT_UNROLL for (Index j = 0; j < kRun; ++j) store(panel.column(j) + row, x[j]);
  }
}

void Cholesky::solve(Vector& x) const {
  thread_local Vector padded;
  padded.setZero(padded_);
  padded.head(size_) = x;
  double* y = padded.data();
  const In l = view(lower_);
  for (Index first = 0; first < padded_; first += kRun) {
    const Index below = first + kRun;
    Run solved = Run::Zero();
    add_cross_product({solved.data(), kRun}, view(corner_inverses_).from(0, first), kRun,
                      {y + first, 0}, 1, kRun);
    Run::Map(y + first) = solved;
    subtract_product({y + below, 0}, l.from(below, first), {solved.data(), 1, 0}, padded_ - below,
                     kRun, 1);
  }
  for (Index first = padded_ - kRun; first >= 0; first -= kRun) {
    const Index below = first + kRun;
    Run known = Run::Zero();
    add_cross_product({known.data(), kRun}, l.from(below, first), kRun, {y + below, 0}, 1,
                      padded_ - below);
    const Run rest = Run::Map(y + first) - known;
    Run::Map(y + first) = Corner::Map(&corner_inverses_(0, first)).lazyProduct(rest);
  }
  x = padded.head(size_);
}

void Cholesky::whiten(Out b, Index rows, Index first_column) const {
  for (Index first = first_column; first < padded_; first += kRun) {
    stop_if_interrupted();
    subtract_product(b.from(0, first), b.from(0, first_column),
                     transposed(view(lower_).from(first, first_column)), rows, first - first_column,
                     kRun);
    divide_by_corner(b.from(0, first), rows, first);
  }
}

Matrix Cholesky::inverse_factor() const {
  Matrix upper = Matrix::Identity(lower_.rows(), padded_);
  for (Index first = 0; first < padded_; first += kPanel) {
    whiten(view(upper).from(first, 0), std::min(kPanel, padded_ - first), first);
  }
  return upper;
}

Vector Cholesky::inverse_diagonal() const {
  Vector diagonal(size_);
  Matrix identity_rows(kPanel, padded_);
  for (Index first = 0; first < size_; first += kPanel) {
    const Index count = std::min(kPanel, size_ - first);
    identity_rows.setZero();
    identity_rows.block(0, first, count, count).setIdentity();
    whiten(view(identity_rows), kPanel, first);
    diagonal.segment(first, count) = identity_rows.topRows(count).rowwise().squaredNorm();
  }
  return diagonal;
}

double Cholesky::log_determinant() const {
  return -2 * reciprocals_.head(size_).array().log().sum();
}

}  // namespace mlpselect
