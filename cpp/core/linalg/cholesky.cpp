#include "core/linalg/cholesky.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/parallel.hpp"
#include "core/linalg/simd.hpp"

namespace mlpselect {
namespace {

template <class Scalar>
using Run = Eigen::Matrix<Scalar, kRun, 1>;
template <class Scalar>
using Corner = Eigen::Matrix<Scalar, kRun, kRun>;

// In single precision a line is two runs, so a panel may reach one run into the zeros below.
template <class Scalar>
Index room_for_lines(Index size) {
  return whole_lines<Scalar>(whole_runs(size) + kLine<Scalar> - kRun) | kLine<Scalar>;
}

}  // namespace

template <class Scalar>
CholeskyOf<Scalar>::CholeskyOf(Index size)
    : size_(size),
      padded_(whole_runs(size)),
      lower_(MatrixOf<Scalar>::Zero(room_for_lines<Scalar>(size), padded_)),
      reciprocals_(padded_),
      corner_inverses_(kLine<Scalar>, padded_) {}

template <class Scalar>
bool CholeskyOf<Scalar>::factorise(const Matrix& matrix, const Vector& diagonal, double shift) {
  const View<Scalar> l = view(lower_);
  for (Index first = 0; first < padded_; first += kRun) {
    stop_if_interrupted();
    const Index height = padded_ - first;
    for (Index j = first; j < first + kRun; ++j) {
      const double* from = &matrix(first, j);
      Scalar* to = &lower_(first, j);
      for (Index i = 0; i < height; i += kRun) {
        Run<Scalar>::Map(to + i) = Run<double>::Map(from + i).template cast<Scalar>();
      }
      lower_(j, j) = matrix(j, j) + (j < size_ ? diagonal[j] + shift : 1);
    }
    const View<const Scalar> done = l.from(first, 0);
    subtract_product(l.from(first, first), done, transposed(done), whole_lines<Scalar>(height),
                     first, kRun);
    if (!factorise_corner(first)) return false;
    divide_by_corner(l.from(first + kRun, first), height - kRun, first);
    corner_inverses_.template block<kLine<Scalar>, kRun>(0, first).setIdentity();
    divide_by_corner(view(corner_inverses_).from(0, first), kRun, first);
  }
  double most_growth = 1;
  for (Index j = 0; j < size_; ++j) {
    const double entry = matrix(j, j) + diagonal[j] + shift;
    most_growth = std::max(most_growth, entry * reciprocals_[j] * reciprocals_[j]);
  }
  least_pivot_share_ = 1 / most_growth;
  return true;
}

template <class Scalar>
bool CholeskyOf<Scalar>::factorise_shifted(const Matrix& matrix, const Vector& diagonal) {
  if (factorise(matrix, diagonal)) return true;
  const double scale = matrix.diagonal().maxCoeff();
  for (double shift = 1e-15; shift < 1; shift *= 10) {
    if (factorise(matrix, diagonal, shift * scale)) return true;
  }
  return false;
}

template <class Scalar>
bool CholeskyOf<Scalar>::factorise_corner(Index first) {
  Corner<Scalar> corner = lower_.template block<kRun, kRun>(first, first);
  MLPSELECT_UNROLL for (Index j = 0; j < kRun; ++j) {
    const Scalar pivot = corner(j, j);
    if (!(pivot > 0)) return false;
    // Dividing by the pivot, not by its root, keeps the slow root off the critical path.
    const Scalar reciprocal = 1 / pivot;
    MLPSELECT_UNROLL for (Index k = j + 1; k < kRun; ++k) {
      corner.col(k) -= corner.col(j) * (corner(k, j) * reciprocal);
    }
    reciprocals_[first + j] = std::sqrt(reciprocal);
    lower_.template block<kRun, 1>(first, first + j) = corner.col(j) * reciprocals_[first + j];
  }
  return true;
}

template <class Scalar>
void CholeskyOf<Scalar>::divide_by_corner(View<Scalar> panel, Index rows, Index first) const {
  using namespace simd;
  const View<const Scalar> corner = view(lower_).from(first, first);
  const Scalar* reciprocals = &reciprocals_[first];
  for (Index row = 0; row < rows; row += kWidthOf<Scalar>) {
    PacketOf<Scalar> x[kRun];
    MLPSELECT_UNROLL for (Index j = 0; j < kRun; ++j) {
      x[j] = load(panel.column(j) + row);
      MLPSELECT_UNROLL for (Index k = 0; k < j; ++k) {
        x[j] = multiply_subtract(x[k], broadcast_as(corner.column(k)[j]), x[j]);
      }
      x[j] = multiply(x[j], broadcast_as(reciprocals[j]));
    }
    MLPSELECT_UNROLL for (Index j = 0; j < kRun; ++j) store(panel.column(j) + row, x[j]);
  }
}

template <class Scalar>
Scalar* CholeskyOf<Scalar>::padded_copy(const Vector& x) const {
  thread_local decltype(reciprocals_) padded;
  if (padded.size() < lower_.rows()) padded.resize(lower_.rows());
  padded.head(size_) = x.cast<Scalar>();
  padded.segment(size_, lower_.rows() - size_).setZero();
  return padded.data();
}

template <class Scalar>
void CholeskyOf<Scalar>::solve(Vector& x) const {
  using namespace simd;
  Scalar* y = padded_copy(x);
  const View<const Scalar> l = view(lower_);
  for (Index first = 0; first < padded_; first += kRun) {
    const Run<Scalar> solved =
        corner_inverses_.template block<kRun, kRun>(0, first).transpose().lazyProduct(
            Run<Scalar>::Map(y + first));
    Run<Scalar>::Map(y + first) = solved;
    PacketOf<Scalar> known[kRun];
    MLPSELECT_UNROLL for (Index j = 0; j < kRun; ++j) known[j] = broadcast_as(solved[j]);
    for (Index i = first + kRun; i < padded_; i += kWidthOf<Scalar>) {
      const auto entry = [&](Index j) { return load(l.column(first + j) + i); };
      PacketOf<Scalar> even = multiply(entry(0), known[0]), odd = multiply(entry(1), known[1]);
      MLPSELECT_UNROLL for (Index j = 2; j < kRun; j += 2) {
        even = multiply_add(entry(j), known[j], even);
        odd = multiply_add(entry(j + 1), known[j + 1], odd);
      }
      store(y + i, subtract(load(y + i), add(even, odd)));
    }
  }
  substitute_backwards(y);
  x = decltype(reciprocals_)::Map(y, size_).template cast<double>();
}

template <class Scalar>
void CholeskyOf<Scalar>::colour(Vector& x) const {
  Scalar* y = padded_copy(x);
  substitute_backwards(y);
  x = decltype(reciprocals_)::Map(y, size_).template cast<double>();
}

template <class Scalar>
void CholeskyOf<Scalar>::substitute_backwards(Scalar* y) const {
  using namespace simd;
  const View<const Scalar> l = view(lower_);
  for (Index first = padded_ - kRun; first >= 0; first -= kRun) {
    PacketOf<Scalar> totals[kRun];
    MLPSELECT_UNROLL for (Index j = 0; j < kRun; ++j) totals[j] = broadcast_as<Scalar>(0);
    // From the far end, so that only the last packet waits for the run before.
    const Index below = first + kRun,
                packets = (padded_ - below + kWidthOf<Scalar> - 1) / kWidthOf<Scalar>;
    for (Index i = below + (packets - 1) * kWidthOf<Scalar>; i >= below; i -= kWidthOf<Scalar>) {
      MLPSELECT_UNROLL for (Index j = 0; j < kRun; ++j) {
        totals[j] = multiply_add(load(l.column(first + j) + i), load(y + i), totals[j]);
      }
    }
    Run<double> known = Run<double>::Zero();
    add_four_sums(known.data(), totals);
    add_four_sums(known.data() + 4, totals + 4);
    const Run<Scalar> rest = Run<Scalar>::Map(y + first) - known.cast<Scalar>();
    Run<Scalar>::Map(y + first) =
        corner_inverses_.template block<kRun, kRun>(0, first).lazyProduct(rest);
  }
}

template <class Scalar>
void CholeskyOf<Scalar>::whiten(View<Scalar> b, Index rows, Index first_column) const {
  for (Index first = first_column; first < padded_; first += kRun) {
    stop_if_interrupted();
    subtract_product(b.from(0, first), b.from(0, first_column),
                     transposed(view(lower_).from(first, first_column)), rows, first - first_column,
                     kRun);
    divide_by_corner(b.from(0, first), rows, first);
  }
}

template <class Scalar>
Matrix CholeskyOf<Scalar>::inverse_factor() const {
  constexpr Index kRows = 3 * kLine<Scalar>;
  MatrixOf<Scalar> upper = MatrixOf<Scalar>::Identity(lower_.rows(), padded_);
  for (Index first = 0; first < padded_; first += kRows) {
    whiten(view(upper).from(first, 0), std::min(kRows, whole_lines<Scalar>(padded_ - first)),
           first);
  }
  if constexpr (std::is_same_v<Scalar, double>) {
    return upper;
  } else {
    return upper.topRows(column_stride(size_)).template cast<double>();
  }
}

template <class Scalar>
Vector CholeskyOf<Scalar>::inverse_diagonal() const {
  constexpr Index kRows = 3 * kLine<Scalar>;
  using Rows = Eigen::Array<Scalar, kRows, 1>;
  Vector diagonal(size_);
  MatrixOf<Scalar> identity_rows(kRows, padded_);
  for (Index first = 0; first < size_; first += kRows) {
    const Index count = std::min(kRows, size_ - first);
    identity_rows.rightCols(padded_ - first).setIdentity();
    whiten(view(identity_rows), whole_lines<Scalar>(count), first);
    Rows squares = Rows::Zero();
    for (Index j = first; j < size_; ++j) squares += Rows::Map(&identity_rows(0, j)).square();
    diagonal.segment(first, count) = squares.head(count).template cast<double>();
  }
  return diagonal;
}

template <class Scalar>
double CholeskyOf<Scalar>::log_determinant() const {
  const Vector reciprocals = reciprocals_.head(size_).template cast<double>();
  return -2 * reciprocals.array().log().sum();
}

template class CholeskyOf<double>;
template class CholeskyOf<float>;

}  // namespace mlpselect
