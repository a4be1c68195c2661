#include "core/models/gaussian_process/kernel.hpp"

#include <cmath>

#include "core/base/parallel.hpp"
#include "core/linalg/simd.hpp"

namespace mlpselect::gaussian_process {
namespace {

// Further than this the kernel is below 1e-22. Stopping there keeps subnormal numbers, which are
// slow, out of the factor, and infinite distances out of the polynomial.
constexpr double kFarthest = 60;

// From differences, not inner products: the nearest rows matter most, and would lose their digits.
MLPSELECT_KERNEL void squared_distances(Out out, In a, Index rows, In b, Index columns,
                                        Index inputs) {
  using namespace simd;
  for (Index j = 0; j < columns; j += kRun) {
    for (Index i = 0; i < rows; i += kWidth) {
      Packet total[kRun];
      MLPSELECT_UNROLL for (Index c = 0; c < kRun; ++c) total[c] = broadcast(0);
      for (Index k = 0; k < inputs; ++k) {
        const Packet left = load(a.column(k) + i);
        MLPSELECT_UNROLL for (Index c = 0; c < kRun; ++c) {
          const Packet gap = subtract(left, broadcast(b.column(k)[j + c]));
          total[c] = multiply_add(gap, gap, total[c]);
        }
      }
      MLPSELECT_UNROLL for (Index c = 0; c < kRun; ++c) store(out.column(j + c) + i, total[c]);
    }
  }
}

// `values` holds a^2 on entry.
MLPSELECT_KERNEL void apply_matern(double* values, double* decays, Index count, double signal,
                                   double constant) {
  using namespace simd;
  const Packet limit = broadcast(kFarthest * kFarthest), third = broadcast(1.0 / 3);
  for_packets(count, [&](Index i) {
    const Packet square = eigen::pmin(load(values + i), limit), a = eigen::psqrt(square);
    const Packet height = multiply(eigen::pexp(eigen::pnegate(a)), broadcast(signal));
    const Packet line = add(a, broadcast(1));
    store(values + i, multiply_add(multiply_add(square, third, line), height, broadcast(constant)));
    if (decays) {
      const Packet decay = multiply(multiply(line, third), height);
      store(decays + i, eigen::pselect(eigen::pcmp_lt(square, limit), decay, broadcast(0)));
    }
  });
}

}  // namespace

Kernel::Kernel(const Vector& logs, double constant_variance)
    : rates(std::sqrt(5.0) * (-logs.head(logs.size() - 2)).array().exp()),
      signal_variance(std::exp(2 * logs[logs.size() - 2])),
      noise_variance(std::exp(2 * logs[logs.size() - 1])),
      constant_variance(constant_variance) {}

Matrix Kernel::scaled(const Matrix& rows) const {
  Matrix result = Matrix::Zero(column_stride(rows.rows()), rows.cols());
  result.topRows(rows.rows()) = rows * rates.asDiagonal();
  return result;
}

void Kernel::fill(Out values, Out decays, In a, Index rows, In b, Index columns) const {
  stop_if_interrupted();
  squared_distances(values, a, rows, b, columns, rates.size());
  for (Index j = 0; j < columns; ++j) {
    apply_matern(values.column(j), decays.data ? decays.column(j) : nullptr, rows, signal_variance,
                 constant_variance);
  }
}

void Kernel::fill_lower(Matrix& values, Matrix* decays, const Matrix& scaled, Index count) const {
  const Index padded = whole_runs(count);
  for (Index first = 0; first < padded; first += kRun) {
    const In rows = {scaled.data() + (scaled.size() ? first : 0), scaled.rows()};
    fill(view(values).from(first, first), decays ? view(*decays).from(first, first) : Out{}, rows,
         padded - first, rows, kRun);
  }
  for (Matrix* matrix : {&values, decays}) {
    if (!matrix) continue;
    matrix->middleRows(count, padded - count).setZero();
    matrix->middleCols(count, padded - count).setZero();
  }
}

Vector Kernel::noise_of(const Vector& weights) const {
  return noise_variance / weights.array() + kJitter * variance();
}

}  // namespace mlpselect::gaussian_process
