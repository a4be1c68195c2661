#include "core/models/gaussian_process/prediction.hpp"

#include <algorithm>

#include "core/base/parallel.hpp"
#include "core/base/record.hpp"
#include "core/linalg/kernels.hpp"

namespace mlpselect::gaussian_process {
namespace {

// k(x, centres), zero in the columns that pad it. The rows that pad it mean nothing.
Matrix between(const Kernel& kernel, const Matrix& x, const Matrix& scaled_centres, Index count) {
  const Matrix scaled = kernel.scaled(x);
  Matrix values(whole_runs(x.rows()), whole_runs(count));
  kernel.fill(view(values), view(scaled), values.rows(), view(scaled_centres), values.cols());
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

// By a coordinate of a distance, dk/dz = -decay (z - the centre's z).
Matrix slopes(const Kernel& kernel, const Matrix& centres, const Vector& coefficients,
              const Matrix& x) {
  const Form& form = kernel.form;
  const Index p = form.inputs, count = centres.rows();
  const Matrix scaled = kernel.scaled(centres);
  Matrix terms(count, kernel.coordinates() + 1);
  terms << coefficients.asDiagonal() * scaled.topRows(count), coefficients;
  const Vector totals = terms.colwise().sum();
  Matrix result = Matrix::Zero(x.rows(), p), sums(kBlock, terms.cols());
  Matrix values(kBlock, whole_runs(count)),
      decays[2] = {values, form.is_curved() ? values : Matrix()};
  for_blocks(x.rows(), kBlock, [&](Index first, Index rows) {
    const Matrix block = x.middleRows(first, rows), z = kernel.scaled(block);
    const Index padded = whole_runs(rows), last = terms.cols() - 1;
    kernel.fill(view(values), view(z), padded, view(scaled), values.cols(),
                {{view(decays[0]), view(decays[1])}, {}});
    for (Index t = 0; t < form.terms(); ++t) {
      for (const auto& [from, width] : {std::pair(t * p, p), {last, 1}})
        assign_product(view(sums).from(0, from), view(decays[t]), plain(view(terms).from(0, from)),
                       padded, count, width);
      sums.block(0, t * p, rows, p) -=
          sums.col(last).head(rows).asDiagonal() * z.block(0, t * p, rows, p);
    }
    for (Index c = kernel.first_feature(); c < last; ++c) sums.col(c).setConstant(totals[c]);
    const Matrix of_pieces = form.is_curved() ? form.ramps.slopes(block) : Matrix::Ones(rows, p);
    for (const Kernel::Summand& each : kernel.summands) {
      result.col(form.is_curved() ? form.ramps.owner(each.piece) : each.piece)
          .segment(first, rows) +=
          each.weight *
          sums.col(each.coordinate).head(rows).cwiseProduct(of_pieces.col(each.piece));
    }
  });
  return result;
}

// With L L' the centres' covariance, the features F = k(rows, centres) inverse(L') have independent
// unit weights, which ridge regression finds. That keeps the condition number from being squared.
Vector projected_coefficients(const Kernel& kernel, const Matrix& centres,
                              const Observations& rows) {
  const Index count = centres.rows(), padded = whole_runs(count);
  const Matrix scaled = kernel.scaled(centres);
  Matrix square = padded_square(count);
  kernel.fill_lower(square, scaled, count);
  Cholesky basis(count), ridge(count);
  factorise(basis, square, Vector::Constant(count, kernel.jitter()));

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
  kernel.fill_lower(square, scaled_, count_);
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
  Vector left(x.rows());
  for_blocks(x.rows(), kBlock, [&](Index first, Index rows) {
    const Matrix block = whitened(x.middleRows(first, rows));
    left.segment(first, rows) =
        kernel_.variances(kernel_.scaled(x.middleRows(first, rows))).head(rows) -
        block.topRows(rows).rowwise().squaredNorm();
  });
  return left.cwiseMax(0);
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
