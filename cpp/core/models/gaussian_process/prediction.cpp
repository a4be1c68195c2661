#include "core/models/gaussian_process/prediction.hpp"

#include <algorithm>

#include "core/base/parallel.hpp"
#include "core/base/record.hpp"
#include "core/linalg/kernels.hpp"

namespace mlpselect::gaussian_process {
namespace {

// k(x, centres), zero in the columns that pad it. The rows that pad it mean nothing.
Matrix between(const Kernel& kernel, const Matrix& x, const Matrix& scaled_centres, Index count,
               Matrix* decays = nullptr) {
  const Matrix scaled = kernel.scaled(x);
  Matrix values(whole_runs(x.rows()), whole_runs(count));
  if (decays) decays->resizeLike(values);
  kernel.fill(view(values), decays ? view(*decays) : Out{}, view(scaled), values.rows(),
              view(scaled_centres), values.cols());
  values.rightCols(values.cols() - count).setZero();
  return values;
}

template <class Step>
void for_blocks(Index rows, Index most, const Step& step) {
  for (Index first = 0; first < rows; first += most) step(first, std::min(most, rows - first));
}

void factorise(Cholesky& factor, const Matrix& matrix, const Vector& diagonal) {
  if (!factor.factorise_shifted(matrix, diagonal)) {
    throw Refusal("a Gaussian process's covariance is not finite.");
  }
}

}  // namespace

Matrix kernel_between(const Kernel& kernel, const Matrix& a, const Matrix& b) {
  return between(kernel, a, kernel.scaled(b), b.rows()).topLeftCorner(a.rows(), b.rows());
}

Vector mean(const Kernel& kernel, const Matrix& centres, const Vector& coefficients,
            const Matrix& x) {
  const Matrix scaled = kernel.scaled(centres);
  Vector result(x.rows()), block(kBlock);
  for_blocks(x.rows(), kBlock, [&](Index first, Index rows) {
    const Matrix values = between(kernel, x.middleRows(first, rows), scaled, centres.rows());
    assign_product({block.data(), 0}, view(values), {coefficients.data(), 1, 0}, values.rows(),
                   centres.rows(), 1);
    result.segment(first, rows) = block.head(rows);
  });
  return result;
}

// dk/dx_k = -decay rate_k^2 (x_k - centre_k).
Matrix slopes(const Kernel& kernel, const Matrix& centres, const Vector& coefficients,
              const Matrix& x) {
  const Index inputs = x.cols();
  const Matrix scaled = kernel.scaled(centres);
  Matrix terms(centres.rows(), inputs + 1);
  terms << coefficients.asDiagonal() * centres, coefficients;
  Matrix result(x.rows(), inputs), decays, sums(kBlock, inputs + 1);
  for_blocks(x.rows(), kBlock, [&](Index first, Index rows) {
    const Matrix block = x.middleRows(first, rows);
    between(kernel, block, scaled, centres.rows(), &decays);
    assign_product(view(sums), view(decays), plain(view(terms)), decays.rows(), centres.rows(),
                   inputs + 1);
    result.middleRows(first, rows) =
        sums.topLeftCorner(rows, inputs) - sums.col(inputs).head(rows).asDiagonal() * block;
  });
  return result * kernel.rates.cwiseAbs2().asDiagonal();
}

// With L L' the centres' covariance, the features F = k(rows, centres) inverse(L') have independent
// unit weights, which ridge regression finds. That keeps the condition number from being squared.
Vector projected_coefficients(const Kernel& kernel, const Matrix& centres,
                              const Observations& rows) {
  const Index count = centres.rows(), padded = whole_runs(count);
  const Matrix scaled = kernel.scaled(centres);
  Matrix square = padded_square(count);
  kernel.fill_lower(square, nullptr, scaled, count);
  Cholesky basis(count), ridge(count);
  factorise(basis, square, Vector::Constant(count, Kernel::kJitter * kernel.variance()));

  // Longer sums repay a pass over the whole normal matrix.
  constexpr Index kRowsPerPass = 4 * kBlock;
  const Vector roots = kernel.noise_of(rows.weights).cwiseSqrt().cwiseInverse();
  Matrix features(column_stride(kRowsPerPass), padded);
  Vector moments = Vector::Zero(padded);
  square.setZero();
  for_blocks(rows.y.size(), kRowsPerPass, [&](Index start, Index length) {
    features.setZero();
    for_blocks(length, kBlock, [&](Index offset, Index height) {
      const Index first = start + offset;
      Matrix block = between(kernel, rows.x.middleRows(first, height), scaled, count);
      basis.whiten(view(block), block.rows());
      auto weighted = features.middleRows(offset, height);
      weighted = roots.segment(first, height).asDiagonal() * block.topRows(height);
      const Vector targets = roots.cwiseProduct(rows.y).segment(first, height);
      moments += weighted.transpose() * targets;
    });
    add_lower_cross_product(view(square), view(features), view(features), count,
                            whole_runs(length));
  });
  factorise(ridge, square, Vector::Ones(count));
  Vector weights = moments.head(count);
  ridge.solve(weights);

  // The coefficients are inverse(L') weights.
  Vector coefficients(padded);
  for_blocks(padded, kBlock, [&](Index first, Index height) {
    Matrix block = Matrix::Zero(height, padded);
    block.middleCols(first, height).setIdentity();
    basis.whiten(view(block), height, first);
    coefficients.segment(first, height) = block.leftCols(count) * weights;
  });
  return coefficients.head(count);
}

Vector gathered_weights(const Kernel& kernel, const Matrix& centres, const Observations& rows) {
  const Matrix scaled = kernel.scaled(centres);
  Vector weights = Vector::Zero(centres.rows());
  for_blocks(rows.y.size(), kBlock, [&](Index first, Index height) {
    const Matrix values = between(kernel, rows.x.middleRows(first, height), scaled, centres.rows());
    for (Index i = 0; i < height; ++i) {
      Index nearest = 0;
      values.row(i).head(centres.rows()).maxCoeff(&nearest);
      weights[nearest] += rows.weights[first + i];
    }
  });
  // A centre can lose its own row to another that the kernel cannot tell from it.
  return weights.cwiseMax(1e-6 * rows.weights.minCoeff());
}

Conditioned::Conditioned(const Kernel& kernel, const Matrix& centres, const Vector& weights)
    : kernel_(kernel), count_(centres.rows()), scaled_(kernel.scaled(centres)), factor_(count_) {
  Matrix square = padded_square(count_);
  kernel.fill_lower(square, nullptr, scaled_, count_);
  factorise(factor_, square, kernel.noise_of(weights));
}

Vector Conditioned::coefficients(Vector y) const {
  factor_.solve(y);
  return y;
}

Matrix Conditioned::whitened(const Matrix& x) const {
  Matrix values = between(kernel_, x, scaled_, count_);
  factor_.whiten(view(values), values.rows());
  return values;
}

Vector Conditioned::variance(const Matrix& x) const {
  Vector explained(x.rows());
  for_blocks(x.rows(), kBlock, [&](Index first, Index rows) {
    const Matrix block = whitened(x.middleRows(first, rows));
    explained.segment(first, rows) = block.topRows(rows).rowwise().squaredNorm();
  });
  return (kernel_.variance() - explained.array()).max(0);
}

Matrix Conditioned::covariance(const Matrix& a, const Matrix& b) const {
  const Matrix scaled = kernel_.scaled(b), right = whitened(b).transpose();
  Matrix result(a.rows(), b.rows());
  for_blocks(a.rows(), kBlock, [&](Index first, Index rows) {
    const Matrix block = a.middleRows(first, rows), left = whitened(block);
    Matrix values = between(kernel_, block, scaled, b.rows());
    subtract_product(view(values), view(left), plain(view(right)), left.rows(), count_, b.rows());
    result.middleRows(first, rows) = values.topLeftCorner(rows, b.rows());
  });
  return result;
}

}  // namespace mlpselect::gaussian_process
