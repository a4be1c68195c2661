#include "core/models/member.hpp"

#include <unordered_map>

#include "core/linalg/decompositions.hpp"

namespace mlpselect {
namespace {

// Draws are exactly joint over this many distinct rows. Any others follow those, and add a rest.
constexpr Index kJointRows = 1000;
// Of the largest variance among them: a smaller eigenvalue is rounding.
constexpr double kLeastEigenvalue = 1e-10;

}  // namespace

Moments Member::correlated(Matrix mean, const Matrix& variances) const {
  const Matrix sizes = outer_rows(variances.cwiseMax(0).cwiseSqrt());
  return {std::move(mean), sizes * Vector(correlation_of(covariance).reshaped()).asDiagonal(),
          flattened(covariance)};
}

std::vector<Matrix> Member::correlated_normals(Index rows, Index count, Random& random) const {
  const Matrix lower = cholesky_factor(correlation_of(covariance));
  std::vector<Matrix> values;
  for (Index o = 0; o < outputs(); ++o) values.push_back(random.normals(rows, count));
  for (Index o = outputs(); o-- > 0;) {
    values[o] *= lower(o, o);
    for (Index k = 0; k < o; ++k) values[o] += lower(o, k) * values[k];
  }
  return values;
}

std::vector<Matrix> Member::joint_deviations(const std::function<Process(Index)>& process_of,
                                             const Matrix& z, Index count, Random& random) const {
  const IndexVector places = number_rows(z), firsts = first_of_each(places);
  const IndexVector order = random.permutation(firsts.size());
  const Index joint = std::min(kJointRows, order.size());
  const Matrix anchors = z(firsts(order.head(joint)), all);
  // A normal number stands for the same row in every output.
  std::vector<Matrix> values = correlated_normals(order.size(), count, random);
  for (Index o = 0; o < outputs(); ++o) {
    const Process process = process_of(o);
    Matrix square = process.covariance(anchors, anchors);
    square.diagonal().array() += kLeastEigenvalue * square.diagonal().cwiseAbs().maxCoeff();
    Matrix lower = cholesky_factor(square), drawn(order.size(), count);
    const Matrix shared = values[o].topRows(joint);
    drawn(order.head(joint), all) = Matrix(lower * shared);
    lower.diagonal() = (lower.diagonal().array() > 0).select(lower.diagonal(), kInfinity);
    for (Index first = joint; first < order.size(); first += kJointRows) {
      const IndexVector own = order.segment(first, std::min(kJointRows, order.size() - first));
      const Matrix rows = z(firsts(own), all);
      Matrix roots = process.covariance(rows, anchors).transpose();
      lower.triangularView<Eigen::Lower>().solveInPlace(roots);
      const Vector rest = process.variance(rows) - roots.colwise().squaredNorm().transpose();
      drawn(own, all) =
          Matrix(roots.transpose() * shared) +
          rest.cwiseMax(0).cwiseSqrt().asDiagonal() * values[o].middleRows(first, own.size());
    }
    values[o] = drawn(places, all);
  }
  return values;
}

Matrix covariance_in(const Record& record) {
  const Index d = record["covariance"].extent(0);
  require(d > 0, "a member has no outputs");
  return record["covariance"].matrix(d, d);
}

IndexVector number_rows(const Matrix& x) {
  const RowMatrix rows = x.array().isNaN().select(kNaN, x.array() + 0.0);  // + 0 clears a sign of 0
  std::unordered_map<std::string_view, Index> seen;
  IndexVector numbers(x.rows());
  for (Index i = 0; i < x.rows(); ++i) {
    const std::string_view key(reinterpret_cast<const char*>(rows.data() + i * x.cols()),
                               x.cols() * sizeof(double));
    numbers[i] = seen.emplace(key, seen.size()).first->second;
  }
  return numbers;
}

IndexVector first_of_each(const IndexVector& numbers) {
  IndexVector firsts(numbers.size() ? numbers.maxCoeff() + 1 : 0);
  for (Index i = numbers.size(); i-- > 0;) firsts[numbers[i]] = i;
  return firsts;
}

}  // namespace mlpselect
