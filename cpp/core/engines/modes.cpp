#include "core/engines/modes.hpp"

#include <algorithm>

namespace mlpselect {
namespace {

struct FittedValues {
  Matrix residuals;  // each row times the root of its share of the weight
  Matrix whitener;

  bool matches(const Matrix& other) const {
    const Matrix difference = residuals - other;
    return difference.lazyProduct(whitener.transpose()).norm() < kSameFunction;
  }
};

}  // namespace

void group_into_classes(std::vector<Mode>& fits, const Problem& problem, Index most) {
  if (fits.size() < 2) return;
  std::stable_sort(fits.begin(), fits.end(),
                   [](const Mode& a, const Mode& b) { return a.objective < b.objective; });
  const Objective objective(problem);
  const Vector roots = (objective.row_weights().to_matrix() / objective.total_weight()).cwiseSqrt();
  Point point(problem);
  std::vector<Mode> classes;
  std::vector<FittedValues> known;
  for (Mode& fit : fits) {
    if (!classes.empty() && fit.objective > classes.front().objective + kNegligibleGap) break;
    point.theta = fit.theta;
    objective.evaluate(point);
    const Matrix residuals = roots.asDiagonal() * point.residuals.to_matrix();
    const auto twin = std::find_if(known.begin(), known.end(),
                                   [&](const FittedValues& k) { return k.matches(residuals); });
    if (twin != known.end()) {
      classes[twin - known.begin()].times_reached += fit.times_reached;
    } else if (static_cast<Index>(classes.size()) < most) {
      known.push_back({residuals, point.noise.whitener()});
      classes.push_back(std::move(fit));
    }
  }
  fits = std::move(classes);
}

}  // namespace mlpselect
