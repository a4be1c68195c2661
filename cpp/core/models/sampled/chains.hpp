// Chains of draws from the posterior of a network: their warm-up, tuning and threads.
#pragma once

#include "core/base/parallel.hpp"
#include "core/models/sampled/posterior.hpp"

namespace mlpselect::sampled {

struct Schedule {
  Index steps, warm_up;
  Index draws;  // evenly spaced after the warm-up
  // Until this step the `held` weights stay at their centres, and the rows that are seen grow
  // geometrically from `first_rows` to all.
  Index release;
  Index first_rows;
  double memory;        // of the velocity, in steps
  double energy_error;  // the mean square that a step aims for, for each parameter
};

struct Job {
  Layout layout;
  Data data;
  Prior prior;
  Vector start_spreads;  // of each weight's parameter; the others start at zero
  IndexVector held;
  Schedule schedule;
  Index chains;
  std::uint64_t seed;
};

// The weights: a column for each draw, chain after chain.
Matrix sample(const Job& job);

}  // namespace mlpselect::sampled
