#include "core/solvers/curvature.hpp"

namespace mlpselect {
namespace {

// With fewer weights, the conversions cost what the narrower sums save.
constexpr Index kFewestWeightsRounded = 24;
// A pivot this far below its diagonal entry still has two or three digits in single precision.
constexpr double kLeastPivotShare = 3e-5;

}  // namespace

WeightSpace::WeightSpace(const Problem& problem) : network_(problem.network), normal_(problem) {}

void WeightSpace::allow_rounding(bool is_allowed) {
  will_round_ =
      is_allowed && !network_.is_linear() && network_.weight_count() >= kFewestWeightsRounded;
}

double WeightSpace::build(const Objective& objective, const Point& point) {
  if (will_round_) {
    [[maybe_unused]] const simd::FlushedUnderflow flushed;
    const auto diagonal = normal_.build_rounded(objective, point).diagonal();
    will_round_ = diagonal.sum() < std::sqrt(std::numeric_limits<float>::max());
  }
  is_rounded_ = will_round_;
  return (is_rounded_ ? normal_.matrix() : normal_.build(objective, point)).diagonal().maxCoeff();
}

bool WeightSpace::factorise(const Vector& decay, double damping) {
  if (!is_rounded_) {
    if (!exact_) exact_.emplace(network_.weight_count());
    return exact_->factorise(normal_.matrix(), decay, damping);
  }
  if (!rounded_) rounded_.emplace(network_.weight_count());
  [[maybe_unused]] const simd::FlushedUnderflow flushed;
  const bool has_factor = rounded_->factorise(normal_.matrix(), decay, damping);
  if (!has_factor || rounded_->least_pivot_share() < kLeastPivotShare) will_round_ = false;
  return has_factor;
}

void WeightSpace::solve(Vector& x) const {
  with_factor([&](const auto& factor) { factor.solve(x); });
}

}  // namespace mlpselect
