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

enum class Shape { kRough, kMatern, kSmooth };

// `values` holds a^2 on entry.
template <Shape kShape>
MLPSELECT_KERNEL void apply_shape(double* values, double* decays, Index count, double signal,
                                  double constant) {
  using namespace simd;
  constexpr bool kIsSmooth = kShape == Shape::kSmooth;
  const Packet limit = broadcast(kFarthest * (kIsSmooth ? 10 : kFarthest)),
               third = broadcast(1.0 / 3);
  for_packets(count, [&](Index i) {
    const Packet square = eigen::pmin(load(values + i), limit);
    const Packet a = kIsSmooth ? multiply(square, broadcast(0.1)) : eigen::psqrt(square);
    const Packet height = multiply(eigen::pexp(eigen::pnegate(a)), broadcast(signal));
    Packet factor = broadcast(1), decay = broadcast(0.2);
    if constexpr (kShape == Shape::kRough) decay = factor, factor = add(a, factor);
    if constexpr (kShape == Shape::kMatern) {
      decay = multiply(add(a, factor), third);
      factor = multiply_add(square, third, add(a, factor));
    }
    store(values + i, multiply_add(factor, height, broadcast(constant)));
    if (decays) {
      store(decays + i,
            eigen::pselect(eigen::pcmp_lt(square, limit), multiply(decay, height), broadcast(0)));
    }
  });
}

Out moved(Out matrix, Index row, Index column) {
  return matrix.data ? matrix.from(row, column) : matrix;
}

}  // namespace

Kernel::Kernel(const Vector& logs, const Form& own)
    : form(own), noise_variance(std::exp(2 * logs[form.noise()])) {
  const Index p = form.inputs, pieces = form.is_curved() ? form.ramps.count() : p;
  const auto add = [&](Index coordinate, Index piece, Index log, double power, Index height,
                       double factor) {
    const double weight = factor * std::exp(power * logs[log] + (height < 0 ? 0 : logs[height]));
    summands.push_back({coordinate, piece, weight, log, power, height});
  };
  summands.reserve(pieces * (form.is_curved() ? 4 : 1));
  for (Index t = 0; t < form.terms(); ++t) {
    signal_variances[t] = std::exp(2 * logs[form.signal(t)]);
    for (Index b = 0; b < pieces; ++b) {
      const Index j = form.is_curved() ? form.ramps.owner(b) : b;
      add(t * p + j, b, form.length(t, j), -1, form.is_curved() ? form.height(b) : -1,
          std::sqrt(t == 0 ? 5.0 : 3.0));
    }
  }
  for (Index b = 0; b < form.ramps.count(); ++b) {
    const Index j = form.ramps.owner(b);
    add(first_feature() + j, b, form.line(), 1, form.height(b), 1);
    add(first_feature() + p + b, b, form.steps(j), 1, -1, 1);
  }
}

Matrix Kernel::from_pieces(const Matrix& pieces) const {
  Matrix result = Matrix::Zero(column_stride(pieces.rows()), coordinates());
  for (const Summand& each : summands)
    result.col(each.coordinate).head(pieces.rows()) += each.weight * pieces.col(each.piece);
  return result;
}

void Kernel::fill(Out values, In a, Index rows, In b, Index columns, const Parts& parts) const {
  const Index p = form.inputs;
  const auto term = [&](Index t, Out own, auto shape, double constant) {
    squared_distances(own, a.from(0, t * p), rows, b.from(0, t * p), columns, p);
    for (Index j = 0; j < columns; ++j)
      shape(own.column(j), moved(parts.decays[t], 0, j).data, rows, signal_variances[t], constant);
  };
  stop_if_interrupted();
  term(0, values, form.is_smooth ? apply_shape<Shape::kSmooth> : apply_shape<Shape::kMatern>,
       form.constant_variance);
  if (!form.is_curved()) return;
  Matrix products(rows, columns), room(rows, parts.rough.data ? 0 : columns);
  const Out rough = parts.rough.data ? parts.rough : view(room);
  term(1, rough, apply_shape<Shape::kRough>, 0);
  assign_product(view(products), a.from(0, first_feature()), transposed(b.from(0, first_feature())),
                 rows, features(), columns);
  for (Index j = 0; j < columns; ++j)
    Vector::Map(values.column(j), rows) += products.col(j) + Vector::Map(rough.column(j), rows);
}

void Kernel::fill_lower(Matrix& values, const Matrix& scaled, Index count,
                        const Parts& parts) const {
  const Index padded = whole_runs(count);
  for (Index first = 0; first < padded; first += kRun) {
    const In rows = {scaled.data() + (scaled.size() ? first : 0), scaled.rows()};
    const auto corner = [&](Out matrix) { return moved(matrix, first, first); };
    fill(corner(view(values)), rows, padded - first, rows, kRun,
         {{corner(parts.decays[0]), corner(parts.decays[1])}, corner(parts.rough)});
  }
  for (const Out matrix : {view(values), parts.decays[0], parts.decays[1], parts.rough}) {
    for (Index j = 0; j < padded && matrix.data; ++j)
      std::fill(matrix.column(j) + (j < count ? count : 0), matrix.column(j) + padded, 0);
  }
}

Vector Kernel::variances(const Matrix& scaled) const {
  return scaled.rightCols(features()).rowwise().squaredNorm().array() + signal_variances[0] +
         signal_variances[1] + form.constant_variance;
}

Vector Kernel::noise_of(const Vector& weights) const {
  return noise_variance / weights.array() + jitter();
}

}  // namespace mlpselect::gaussian_process
