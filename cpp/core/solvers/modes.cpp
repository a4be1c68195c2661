#include "core/solvers/modes.hpp"

#include <algorithm>

namespace mlpselect {
namespace {

// Two fits are one mode when their fitted values differ by less than this, as a root mean square
// in units of the noise.
constexpr double kSameFunction = 0.05;

struct FittedValues {
  Matrix residuals;  // each row times the root of its share of the weight
  Matrix whitener;

  bool matches(const Matrix& other) const {
    const Matrix difference = residuals - other;
    return difference.lazyProduct(whitener.transpose()).norm() < kSameFunction;
  }
};

}  // namespace

void merge_modes(std::vector<Mode>& fits, const Problem& problem, Index most) {
  if (fits.size() < 2) return;
  Objective objective(problem);
  const Vector roots = (objective.row_weights().to_matrix() / objective.total_weight()).cwiseSqrt();
  Point point(problem);
  std::vector<Mode> modes;
  std::vector<FittedValues> known;
  for (Mode& fit : fits) {
    point.theta = fit.theta;
    objective.noise = {fit.covariance};
    objective.evaluate(point);
    const Matrix residuals = roots.asDiagonal() * point.residuals.to_matrix();
    const auto twin = std::find_if(known.begin(), known.end(),
                                   [&](const FittedValues& k) { return k.matches(residuals); });
    if (twin != known.end()) {
      modes[twin - known.begin()].times_reached += fit.times_reached;
    } else if (static_cast<Index>(modes.size()) < most) {
      known.push_back({residuals, point.noise.whitener()});
      modes.push_back(std::move(fit));
    }
  }
  fits = std::move(modes);
}

}  // namespace mlpselect
