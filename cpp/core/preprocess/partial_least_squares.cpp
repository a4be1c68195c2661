#include "core/preprocess/partial_least_squares.hpp"

#include "core/base/parallel.hpp"
#include "core/linalg/decompositions.hpp"

namespace mlpselect {
namespace {

// A factor is rounding if its covariance is this share of the first's, or its score this share of
// what it was before it was made orthogonal to the earlier ones.
constexpr double kNoCovariance = 1e-13, kSpent = 1e-9;

}  // namespace

std::vector<Factors> partial_least_squares(const Matrix& x, const Matrix& y, Matrix shares,
                                           Index count) {
  const Index n = x.rows(), p = x.cols(), d = y.cols(), fits = shares.cols();
  count = std::min({count, n - 1, p});
  std::vector<Factors> found(fits);
  std::vector<Matrix> rests(fits);
  IndexVector known = IndexVector::Zero(fits);
  for (Index f = 0; f < fits; ++f) {
    shares.col(f) /= shares.col(f).sum();
    found[f] = {x.transpose() * shares.col(f), y.transpose() * shares.col(f), Matrix(p, count),
                Matrix(n, count), Matrix(count, d)};
    rests[f] = y.rowwise() - found[f].y_mean.transpose();
  }
  Matrix weighted(n, fits * d), axes(p, fits);
  Vector sizes(fits), first_sizes;
  for (Index k = 0; k < count && known.maxCoeff() == k; ++k) {
    stop_if_interrupted();
    for (Index f = 0; f < fits; ++f)
      weighted.middleCols(f * d, d) = shares.col(f).asDiagonal() * rests[f];
    const Matrix covariances = x.transpose() * weighted;
    for (Index f = 0; f < fits; ++f) {
      const Matrix own = covariances.middleCols(f * d, d);
      axes.col(f) = d == 1 ? own : own * leading_eigenpairs(own.transpose() * own, 1).vectors;
      Index peak;
      axes.col(f).cwiseAbs().maxCoeff(&peak);
      sizes[f] = axes.col(f).stableNorm();
      if (sizes[f] > 0) axes.col(f) /= std::copysign(sizes[f], axes(peak, f));
    }
    if (k == 0) first_sizes = sizes;
    const Matrix projections = x * axes;
    for (Index f = 0; f < fits; ++f) {
      if (known[f] < k || !(sizes[f] > kNoCovariance * first_sizes[f])) continue;
      Factors& fit = found[f];
      const auto weights = shares.col(f);
      Vector rotation = axes.col(f);
      Vector score = projections.col(f).array() - weights.dot(projections.col(f));
      const double before = std::sqrt(weights.dot(score.cwiseAbs2()));
      // Once would leave rounding errors, which late factors would be made of.
      for (int pass = 0; pass < 2; ++pass) {
        const Vector overlaps = fit.scores.leftCols(k).transpose() * weights.cwiseProduct(score);
        score -= fit.scores.leftCols(k) * overlaps;
        rotation -= fit.rotations.leftCols(k) * overlaps;
      }
      const double length = std::sqrt(weights.dot(score.cwiseAbs2()));
      if (!(length > kSpent * before)) continue;
      fit.scores.col(k) = score /= length;
      fit.rotations.col(k) = rotation / length;
      const Vector loading = rests[f].transpose() * weights.cwiseProduct(score);
      fit.loadings.row(k) = loading;
      rests[f] -= score * loading.transpose();
      ++known[f];
    }
  }
  for (Index f = 0; f < fits; ++f) {
    found[f].rotations.conservativeResize(p, known[f]);
    found[f].scores.conservativeResize(n, known[f]);
    found[f].loadings.conservativeResize(known[f], d);
  }
  return found;
}

}  // namespace mlpselect
