#include "core/models/conjugate/held_out.hpp"

#include <algorithm>

#include "core/base/parallel.hpp"
#include "core/solvers/minimiser.hpp"

namespace mlpselect {
namespace {

// A fold that takes more rank than this off the Hessian starts with damped steps instead. The
// bound is higher where a Newton step may spare the whole refit.
constexpr Index kMostRankRemoved = 16;
constexpr Index kMostRankForNewton = 128;
// Leverages add up to at most the number of weights, and falls of F to about half of it, so the
// number of folds whose Newton step is not trusted does not grow with the table.
constexpr double kTrustedLeverage = 0.3, kTrustedFall = 0.25;

// One fold's error counts for 1 / folds in U, so shortcuts grow with the table, up to this length.
// A fold that moves the fit far gets none: it may slide along a flat valley for a long way.
constexpr double kRowsForAllShortcuts = 2000;
constexpr double kMildLeverage = 0.5, kMildFall = 1, kMildTolerance = 0.04;

class Refitter {
 public:
  Refitter(const HeldOutJob& job, const FullFit& full, HeldOut& result)
      : job_(job),
        full_(full),
        result_(result),
        minimiser_(job.problem),
        newton_(job.problem, full) {}

  void refit(Index fold) {
    const Index* rows = job_.left_out.list(fold);
    const Index count = job_.left_out.size(fold), d = job_.problem.network.outputs();
    const Index most_rank = job_.newton ? kMostRankForNewton : kMostRankRemoved;
    minimiser_.hold_out(rows, count);
    if (!full_.has_hessian || count * d > std::max(d, most_rank)) {
      minimiser_.start_at(job_.theta);
      return record_refit(fold, minimiser_.minimise());
    }
    newton_.leave_out(rows, count);
    const double length = job_.problem.table->rows(),
                 share =
                     job_.takes_shortcuts * std::min(1.0, length / count / kRowsForAllShortcuts);
    if (newton_.is_within(kTrustedLeverage, kTrustedFall * (job_.newton ? 1 : share)))
      return record_newton_step(fold);
    const bool is_mild = newton_.is_within(kMildLeverage, kMildFall);
    record_refit(fold,
                 minimiser_.minimise_after(newton_, is_mild * share * share * kMildTolerance));
  }

 private:
  void record_refit(Index fold, Progress progress) {
    const Point& point = minimiser_.point();
    for (Index r = job_.scored.begin(fold); r < job_.scored.ends[fold]; ++r) {
      const In residual = point.residuals.row(job_.scored.rows[r]);
      for (Index o = 0; o < result_.residuals.rows(); ++o)
        result_.residuals(o, r) = *residual.column(o);
    }
    result_.covariance.col(fold) = point.noise.covariance().reshaped();
    result_.objective[fold] = point.value;
    result_.steps[fold] = std::max<Index>(progress.steps, 1);
    result_.converged[fold] = progress.converged;
  }

  void record_newton_step(Index fold) {
    for (Index r = job_.scored.begin(fold); r < job_.scored.ends[fold]; ++r) {
      result_.residuals.col(r) = newton_.residual(job_.scored.rows[r]);
    }
    result_.covariance.col(fold) = newton_.covariance().reshaped();
    result_.objective[fold] = newton_.value_before() - newton_.fall();
    result_.steps[fold] = 0;
    result_.converged[fold] = true;
  }

  const HeldOutJob& job_;
  const FullFit& full_;
  HeldOut& result_;
  Minimiser minimiser_;
  NewtonStep newton_;
};

HeldOut room_for(const HeldOutJob& job) {
  const Index folds = job.left_out.lists(), d = job.problem.network.outputs();
  return {Matrix(d, job.scored.rows.size()), Matrix(d * d, folds), Vector(folds),
          IndexVector(folds), Eigen::Matrix<bool, Eigen::Dynamic, 1>(folds)};
}

}  // namespace

HeldOut hold_out(const HeldOutJob& job) {
  HeldOut result = room_for(job);
  const FullFit full(job.problem, job.theta);
  // Several folds to a task, so that setting up a Refitter costs little beside them.
  const Index folds = job.left_out.lists();
  const Index tasks = std::min<Index>(folds, team_size() > 1 ? 4 * team_size() : 1);
  for_each(tasks, [&](Index t) {
    Refitter refitter(job, full, result);
    for (Index fold = folds * t / tasks; fold < folds * (t + 1) / tasks; ++fold)
      refitter.refit(fold);
  });
  return result;
}

}  // namespace mlpselect
