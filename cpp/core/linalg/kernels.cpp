#include "core/linalg/kernels.hpp"

#include <type_traits>

#include "core/base/parallel.hpp"
#include "core/linalg/simd.hpp"

namespace mlpselect {
namespace {

using namespace simd;

constexpr int kShallow = 4;

// Calls tile(size, first) over [0, count): tiles of kMost, then one smaller tile for the rest.
// The size arrives as a type, so each tile is compiled with its accumulators in registers.
template <int kMost, class Tile>
EIGEN_ALWAYS_INLINE void for_tiles(Index first, Index count, const Tile& tile) {
  for (; first + kMost <= count; first += kMost) tile(std::integral_constant<int, kMost>{}, first);
  if constexpr (kMost > 1) {
    if (first < count) for_tiles<kMost - 1>(first, count, tile);
  }
}

template <int kPackets, int kColumns, bool kSubtract, class Scalar>
EIGEN_ALWAYS_INLINE void product_tile(View<Scalar> out, View<const Scalar> a, FactorOf<Scalar> b,
                                      Index depth) {
  PacketOf<Scalar> total[kColumns][kPackets];
  MLPSELECT_UNROLL for (int j = 0; j < kColumns; ++j) {
    MLPSELECT_UNROLL for (int i = 0; i < kPackets; ++i) total[j][i] = broadcast_as<Scalar>(0);
  }
  for (Index k = 0; k < depth; ++k, a.data += a.stride, b.data += b.row_stride) {
    PacketOf<Scalar> left[kPackets];
    MLPSELECT_UNROLL for (int i = 0; i < kPackets; ++i) left[i] =
        load(a.data + i * kWidthOf<Scalar>);
    MLPSELECT_UNROLL for (int j = 0; j < kColumns; ++j) {
      const PacketOf<Scalar> right = broadcast_as<Scalar>(b.data[j * b.column_stride]);
      MLPSELECT_UNROLL for (int i = 0; i < kPackets; ++i) {
        total[j][i] = multiply_add(left[i], right, total[j][i]);
      }
    }
  }
  MLPSELECT_UNROLL for (int j = 0; j < kColumns; ++j) {
    MLPSELECT_UNROLL for (int i = 0; i < kPackets; ++i) {
      Scalar* to = out.column(j) + i * kWidthOf<Scalar>;
      store(to, kSubtract ? subtract(load(to), total[j][i]) : total[j][i]);
    }
  }
}

template <int kColumns, bool kSubtract, class Scalar>
MLPSELECT_KERNEL void product_columns(View<Scalar> out, View<const Scalar> a, FactorOf<Scalar> b,
                                      Index rows, Index depth) {
  // Few columns leave registers free, and more packets then hide the latency of the additions.
  constexpr int kPackets = kColumns <= 2 ? 4 : kProductPackets;
  for_tiles<kPackets>(0, rows / kWidthOf<Scalar>, [&](auto packets, Index first) {
    const Index row = first * kWidthOf<Scalar>;
    product_tile<decltype(packets)::value, kColumns, kSubtract>(out.from(row, 0), a.from(row, 0), b,
                                                                depth);
  });
}

// With so short a sum, a whole column of B stays in registers while the rows go by.
template <int kDepth>
MLPSELECT_KERNEL void shallow_product(Out out, In a, Factor b, Index rows, Index columns) {
  for (Index j = 0; j < columns; ++j, b.data += b.column_stride) {
    Packet right[kDepth];
    MLPSELECT_UNROLL for (int k = 0; k < kDepth; ++k) right[k] =
        broadcast(b.data[k * b.row_stride]);
    double* to = out.column(j);
    for_packets(rows, [&](Index i) {
      Packet total = multiply(load(a.data + i), right[0]);
      MLPSELECT_UNROLL for (int k = 1; k < kDepth; ++k) {
        total = multiply_add(load(a.column(k) + i), right[k], total);
      }
      store(to + i, total);
    });
  }
}

template <bool kSubtract, class Scalar>
void product(View<Scalar> out, View<const Scalar> a, FactorOf<Scalar> b, Index rows, Index depth,
             Index columns) {
  for_tiles<kProductColumns>(0, columns, [&](auto width, Index j) {
    const FactorOf<Scalar> part{b.data + j * b.column_stride, b.row_stride, b.column_stride};
    product_columns<decltype(width)::value, kSubtract>(out.from(0, j), a, part, rows, depth);
  });
}

template <int kLeft, int kRight, class Scalar>
MLPSELECT_KERNEL void cross_tile(Out out, View<const Scalar> a, View<const Scalar> b, Index rows) {
  PacketOf<Scalar> total[kRight][kLeft];
  MLPSELECT_UNROLL for (int j = 0; j < kRight; ++j) {
    MLPSELECT_UNROLL for (int i = 0; i < kLeft; ++i) total[j][i] = broadcast_as<Scalar>(0);
  }
  for (Index row = 0; row < rows; row += kWidthOf<Scalar>) {
    PacketOf<Scalar> right[kRight];
    MLPSELECT_UNROLL for (int j = 0; j < kRight; ++j) right[j] = load(b.column(j) + row);
    MLPSELECT_UNROLL for (int i = 0; i < kLeft; ++i) {
      const PacketOf<Scalar> left = load(a.column(i) + row);
      MLPSELECT_UNROLL for (int j = 0; j < kRight; ++j) {
        total[j][i] = multiply_add(left, right[j], total[j][i]);
      }
    }
  }
  MLPSELECT_UNROLL for (int j = 0; j < kRight; ++j) {
    if constexpr (kLeft == 4) {
      add_four_sums(out.column(j), total[j]);
    } else {
      MLPSELECT_UNROLL for (int i = 0; i < kLeft; ++i) out.column(j)[i] += sum(total[j][i]);
    }
  }
}

template <class Scalar>
void cross_product(Out out, View<const Scalar> a, Index a_columns, View<const Scalar> b,
                   Index b_columns, Index rows) {
  for_tiles<kCrossColumns>(0, b_columns, [&](auto right, Index j) {
    for_tiles<4>(0, a_columns, [&](auto left, Index i) {
      cross_tile<decltype(left)::value, decltype(right)::value>(out.from(i, j), a.from(0, i),
                                                                b.from(0, j), rows);
    });
  });
}

// With 2x = k log 2 + 2r and |r| <= (log 2) / 4, tanh x = (2^k u - v) / (2^k u + v), where u / v
// is the Pade approximant of exp(2r) of order 5. It takes about half the work of Eigen's tanh,
// which also keeps the relative error small near zero; a unit's value has no use for that.
template <int kPackets>
EIGEN_ALWAYS_INLINE void tanh_tile(double* values) {
  constexpr double kLog2 = 0.6931471805599453;
  constexpr double kRounder = 0x1.8p52 + 1023;  // leaves k's exponent in the lowest bits of a sum
  const auto c = [](double value) { return broadcast(value); };
  // Each stage is one long chain of dependent operations, so several packets go through together.
  Packet r[kPackets], power[kPackets], even[kPackets], odd[kPackets];
  MLPSELECT_UNROLL for (int i = 0; i < kPackets; ++i) {
    const Packet x = clamp(load(values + i * kWidth), c(-20), c(20));
    const Packet rounded = multiply_add(x, c(2 / kLog2), c(kRounder));
    power[i] = low_bits_as_exponent(rounded);
    r[i] = multiply_subtract(subtract(rounded, c(kRounder)), c(kLog2 / 2), x);
  }
  MLPSELECT_UNROLL for (int i = 0; i < kPackets; ++i) {
    const Packet s = multiply(r[i], r[i]);
    even[i] = multiply_add(multiply_add(s, c(15), c(420)), s, c(945));
    odd[i] = multiply(multiply_add(add(s, c(105)), s, c(945)), r[i]);
  }
  MLPSELECT_UNROLL for (int i = 0; i < kPackets; ++i) {
    const Packet u = add(even[i], odd[i]), minus_v = subtract(odd[i], even[i]);
    const Packet top = multiply_add(power[i], u, minus_v);
    store(values + i * kWidth, divide(top, subtract(top, add(minus_v, minus_v))));
  }
}

}  // namespace

void assign_product(Out out, In a, Factor b, Index rows, Index depth, Index columns) {
  if (depth == 0 || depth > kShallow) return product<false>(out, a, b, rows, depth, columns);
  for_tiles<kShallow>(0, depth, [&](auto whole, Index) {
    shallow_product<decltype(whole)::value>(out, a, b, rows, columns);
  });
}

void subtract_product(Out out, In a, Factor b, Index rows, Index depth, Index columns) {
  product<true>(out, a, b, rows, depth, columns);
}

void subtract_product(View<float> out, View<const float> a, FactorOf<float> b, Index rows,
                      Index depth, Index columns) {
  product<true>(out, a, b, rows, depth, columns);
}

void add_cross_product(Out out, In a, Index a_columns, In b, Index b_columns, Index rows) {
  cross_product(out, a, a_columns, b, b_columns, rows);
}

void add_cross_product(Out out, View<const float> a, Index a_columns, View<const float> b,
                       Index b_columns, Index rows) {
  cross_product(out, a, a_columns, b, b_columns, rows);
}

void add_lower_cross_product(Out out, In a, In b, Index columns, Index rows) {
  for (Index j = 0; j < columns; j += kCrossColumns) {
    if (columns - j > 64) stop_if_interrupted();
    add_cross_product(out.from(j, j), a.from(0, j), columns - j, b.from(0, j),
                      std::min<Index>(kCrossColumns, columns - j), rows);
  }
}

void scale_rows(Out out, In a, const double* scales, Index rows, Index columns) {
  for (Index j = 0; j < columns; ++j) {
    double* to = out.column(j);
    const double* from = a.column(j);
    for_packets(rows, [=](Index i) { store(to + i, multiply(load(from + i), load(scales + i))); });
  }
}

MLPSELECT_KERNEL void apply_tanh(double* values, Index count) {
  for_tiles<4>(0, count / kWidth, [=](auto packets, Index first) {
    tanh_tile<decltype(packets)::value>(values + first * kWidth);
  });
}

}  // namespace mlpselect
