// The posterior of one output's hyperparameters: its mode, and draws from it.
#pragma once

#include "core/base/random.hpp"
#include "core/models/gaussian_process/likelihood.hpp"
#include "core/models/gaussian_process/prior.hpp"

namespace mlpselect::gaussian_process {

struct Summit {
  Vector logs;
  double value;  // minus the log posterior, less its constant
  bool converged;
};

// How hard a search tries.
struct Pace {
  // A climb ends once a step promises less than this. A posterior deviation is worth 0.5.
  double tolerance;
  int warm_up_paths, paths_per_draw, leaps;
  double first_leap;  // in posterior deviations, times the fourth root of the number of logs
};

class Search {
 public:
  Search(Observations rows, const Prior& prior, Pace pace);

  Summit climb(const Vector& start);

  // A column for each draw, by Hamiltonian Monte Carlo from the mode.
  Matrix draw(const Vector& mode, Index count, Random random);

 private:
  double evaluate(const Vector& logs);
  // These two are at the point last evaluated.
  Vector gradient();
  void factorise_curvature();

  Likelihood likelihood_;
  const Prior prior_;
  const Pace pace_;
  Vector pull_;  // the prior's gradient
  Cholesky curvature_;
};

}  // namespace mlpselect::gaussian_process
