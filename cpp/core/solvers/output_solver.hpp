// Variable projection. The outputs are linear in the last layer's weights, so for given hidden
// units those have a closed form. Most of the bend in a network's valleys lies between the hidden
// weights and these; solving for them after each step straightens it, and several times fewer
// steps are needed.
#pragma once

#include "core/linalg/cholesky.hpp"
#include "core/network/objective.hpp"

namespace mlpselect {

class OutputSolver {
 public:
  explicit OutputSolver(const Objective& objective);

  // Moves the evaluated `point` by one Newton step in its last layer alone, with the noise
  // covariance of `from`, where the step that led to it began. Returns F.
  double improve(Point& point, const Point& from);

 private:
  // Z'Z and Z'E, with Z what the last layer reads, E the residuals, and the rows weighted.
  void gather(const Point& point);

  const Objective& objective_;
  const Layer& layer_;
  Matrix weighted_, gram_, overlaps_, matrix_;
  Cholesky system_;
  Vector decay_, step_;
};

}  // namespace mlpselect
