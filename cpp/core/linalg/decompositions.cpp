#include "core/linalg/decompositions.hpp"

#include <Eigen/Eigenvalues>
#include <Eigen/QR>

#include "core/base/parallel.hpp"
#include "core/base/random.hpp"

namespace mlpselect {
namespace {

constexpr double kNegligible = 1e-11;  // of the first singular value
// Squaring a matrix leaves eigenvalues below this share of its first with under half their digits.
constexpr double kTrusted = 1e-8;
constexpr double kRounding = 1e-15;
constexpr Index kStepsBetweenChecks = 12;

Eigenpairs largest(const Eigen::SelfAdjointEigenSolver<Matrix>& solver, Index count) {
  return {solver.eigenvalues().tail(count).reverse(),
          solver.eigenvectors().rightCols(count).rowwise().reverse()};
}

// Removes from v its part in the span of the orthonormal `basis`. Once would leave rounding errors.
void orthogonalise(Vector& v, const Eigen::Ref<const Matrix>& basis) {
  for (int pass = 0; pass < 2; ++pass) v -= basis * (basis.transpose() * v);
}

// Lanczos's method with full reorthogonalisation, until the wanted pairs are exact to rounding.
Eigenpairs by_lanczos(const Matrix& matrix, Index count) {
  const Index size = matrix.rows();
  const double tolerance = kRounding * matrix.trace();
  Random random(0, 0);
  Matrix basis(size, 0);
  Vector diagonal(size), beside(size), next = random.normals(size, 1);
  Eigen::SelfAdjointEigenSolver<Matrix> solver;
  for (Index k = 0, check = count + kStepsBetweenChecks;; ++k) {
    stop_if_interrupted();
    if (k == basis.cols()) basis.conservativeResize(size, std::min(size, check));
    basis.col(k) = next.normalized();
    next = matrix * basis.col(k);
    diagonal[k] = next.dot(basis.col(k));
    orthogonalise(next, basis.leftCols(k + 1));
    beside[k] = next.norm();
    if (k + 1 == check || k + 1 == size) {
      // The solver's test of convergence expects entries of about 1.
      const double unit = std::max(diagonal.head(k + 1).maxCoeff(), 1e-300);
      solver.computeFromTridiagonal(diagonal.head(k + 1) / unit, beside.head(k) / unit);
      const Eigenpairs found = largest(solver, count);
      if (k + 1 == size || !(beside[k] * found.vectors.row(k).cwiseAbs().maxCoeff() > tolerance))
        return {found.values * unit, basis.leftCols(k + 1) * found.vectors};
      check += std::max(kStepsBetweenChecks, check / 3);
    }
    if (beside[k] > tolerance) continue;
    beside[k] = 0;  // an invariant subspace is complete, so another begins
    next = random.normals(size, 1);
    orthogonalise(next, basis.leftCols(k + 1));
  }
}

}  // namespace

Eigenpairs leading_eigenpairs(const Matrix& symmetric, Index count) {
  if (symmetric.size() == 0) return {};
  if (2 * (count + kStepsBetweenChecks) < symmetric.rows()) return by_lanczos(symmetric, count);
  return largest(Eigen::SelfAdjointEigenSolver<Matrix>(symmetric), count);
}

// From the smaller of x'x and x x'. What that shows too faintly is found again, once the rest has
// been taken out of x.
Eigenpairs leading_singular_vectors(Matrix x, Index count) {
  count = std::min({count, x.rows(), x.cols()});
  Eigenpairs found{Vector(count), Matrix(x.cols(), count)};
  const bool is_wide = x.cols() > x.rows();
  const double unit = count > 0 ? x.cwiseAbs().maxCoeff() : 0;
  x /= unit;
  Index known = 0;
  while (known < count && unit > 0) {
    const Index before = known;
    const auto [squares, axes] = leading_eigenpairs(
        is_wide ? Matrix(x * x.transpose()) : Matrix(x.transpose() * x), count - known);
    for (Index k = 0; k < squares.size() && squares[k] > kTrusted * squares[0]; ++k) {
      const double size = unit * std::sqrt(squares[k]);
      if (known > 0 && size <= kNegligible * found.values[0]) break;
      Vector axis = is_wide ? Vector(x.transpose() * axes.col(k)) : Vector(axes.col(k));
      orthogonalise(axis, found.vectors.leftCols(known));
      Index peak;
      axis.cwiseAbs().maxCoeff(&peak);
      found.vectors.col(known) = axis / std::copysign(axis.norm(), axis[peak]);
      found.values[known++] = size;
    }
    if (known == before || known == count) break;
    const Matrix taken = found.vectors.middleCols(before, known - before);
    x -= Matrix(x * taken) * taken.transpose();
  }
  return {found.values.head(known), found.vectors.leftCols(known)};
}

Matrix cholesky_factor(const Matrix& symmetric) {
  const Index n = symmetric.rows();
  Matrix lower = Matrix::Zero(n, n);
  for (Index j = 0; j < n; ++j) {
    auto column = lower.col(j).tail(n - j);
    column = symmetric.col(j).tail(n - j);
    if (j > 0) column -= lower.block(j, 0, n - j, j) * lower.row(j).head(j).transpose();
    column *= column[0] > 100 * kRounding * symmetric(j, j) ? 1 / std::sqrt(column[0]) : 0;
  }
  return lower;
}

Matrix triangle_of(const Matrix& x) {
  const Eigen::HouseholderQR<Matrix> decomposition(x);
  return decomposition.matrixQR()
      .topRows(std::min(x.rows(), x.cols()))
      .triangularView<Eigen::Upper>();
}

}  // namespace mlpselect
