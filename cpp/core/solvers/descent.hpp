// From starting weights down to a mode.
#pragma once

#include "core/solvers/minimiser.hpp"
#include "core/solvers/modes.hpp"

namespace mlpselect {

// Minimises just enough to rank a start. Nothing, once its pace shows that it will miss `goal`.
std::optional<Mode> screen(Minimiser& minimiser, double goal, Index most_steps, double tolerance);

// Goes on from a screened fit to the problem's own tolerance.
void polish(Minimiser& minimiser, Mode& mode);

struct Start {
  const Problem* problem;
  Vector theta;
  double goal = kInfinity;
  Matrix leaning = {};   // if it has rows: a noise covariance for the first few steps
  bool is_warm = false;  // already near a minimum
};

// Screens each start, on the team's threads. A result depends on nothing but its own start.
std::vector<std::optional<Mode>> screen(const std::vector<Start>& starts);

}  // namespace mlpselect
