#include "core/solvers/minimiser.hpp"

#include <algorithm>
#include <cmath>

namespace mlpselect {
namespace {

// Damped steps hand over once they lower F by less than this.
constexpr double kHandOver = 0.5;
// How many quasi-Newton steps count as one damped step.
constexpr Index kCheapSteps = 5;

// The linear model converges in a few steps to any tolerance, so it is solved to rounding.
double tolerance_of(const Problem& problem) {
  return problem.network.is_linear() ? std::min(problem.tolerance, 1e-12) : problem.tolerance;
}

}  // namespace

Minimiser::Minimiser(const Problem& problem)
    : objective(problem),
      point(problem),
      curvature(problem),
      output_solver(objective),
      levenberg_marquardt(objective, curvature),
      quasi_newton(objective) {}

void Minimiser::start_at(const Vector& theta) {
  point.theta = theta;
  objective.evaluate(point);
  levenberg_marquardt.damping = 0;
}

Progress Minimiser::minimise(Index max_steps, double tolerance) {
  tolerance = std::max(tolerance, tolerance_of(objective.problem()));
  Progress total;
  while (total.steps < max_steps && !total.converged && std::isfinite(point.value)) {
    const double before = point.value;
    const Progress damped = levenberg_marquardt.minimise(point, std::max(tolerance, kHandOver),
                                                         max_steps - total.steps);
    total.steps += damped.steps;
    if (levenberg_marquardt.damping == 0) return {total.steps, true};
    if (!damped.converged && total.steps >= max_steps) break;
    quasi_newton.inverse.start_from(curvature.system());
    const Progress finish = quasi_newton.minimise(point, tolerance);
    total.steps += finish.steps / kCheapSteps;
    total.converged = finish.converged || before - point.value < tolerance;
  }
  return total;
}

Progress Minimiser::refine() {
  const Progress progress = quasi_newton.minimise(point, tolerance_of(objective.problem()));
  if (progress.converged) return progress;
  levenberg_marquardt.damping = kWarmDamping;
  const Progress rest = minimise();
  return {progress.steps + rest.steps, rest.converged};
}

}  // namespace mlpselect
