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
  enum Origin { kRandom, kWithNewUnit, kNearMode };

  Vector theta;
  Origin origin;
  double goal = kInfinity;
  Matrix leaning = {};  // if it has rows: a noise covariance for the first few steps
};

// Hands out starts for one problem, in rounds that may build on the earlier ones.
class Search {
 public:
  virtual ~Search() = default;

  virtual const Problem& problem() const = 0;
  virtual Index round_width() const = 0;  // the usual number of starts in one
  virtual Index rounds_left() const = 0;

  // Takes the fit of each start of the last round that was not dropped. No starts end the search.
  virtual std::vector<Start> next_round(std::vector<std::optional<Mode>> fits) = 0;
};

// Runs the search to its end, with each round's starts on the team's threads.
void screen(Search& search);

}  // namespace mlpselect
