#include "core/engines/held_out.hpp"

#include <algorithm>
#include <numeric>
#include <optional>

#include "core/solvers/minimiser.hpp"

namespace mlpselect {
namespace {

// A fold that takes more rank than this off the Hessian starts with damped steps instead. The
// bound is higher where a Newton step may spare the whole refit.
constexpr Index kMostRankRemoved = 16;
constexpr Index kMostRankForNewton = 128;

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
    if (job_.newton && newton_.is_trusted()) return record_newton_step(fold);
    record_refit(fold, minimiser_.minimise_after(newton_));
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

// Several folds, so that setting up a Refitter costs little beside them.
struct FoldRange {
  std::size_t job;
  Index begin, end;
};

}  // namespace

std::vector<HeldOut> hold_out(const std::vector<HeldOutJob>& jobs, Team& team) {
  std::vector<std::size_t> largest_first(jobs.size());
  std::iota(largest_first.begin(), largest_first.end(), 0);
  std::stable_sort(largest_first.begin(), largest_first.end(),
                   [&](auto a, auto b) { return jobs[a].theta.size() > jobs[b].theta.size(); });

  std::vector<HeldOut> results(jobs.size());
  std::vector<std::optional<FullFit>> full_fits(jobs.size());
  team.for_each(jobs.size(), 0.05, [&](Index t) {
    const std::size_t j = largest_first[t];
    results[j] = room_for(jobs[j]);
    full_fits[j].emplace(jobs[j].problem, jobs[j].theta);
  });

  std::vector<FoldRange> tasks;
  for (const std::size_t j : largest_first) {
    const Index folds = jobs[j].left_out.lists();
    const Index each = std::max<Index>(1, folds / (4 * team.threads()));
    for (Index f = 0; f < folds; f += each) tasks.push_back({j, f, std::min(f + each, folds)});
  }
  team.for_each(tasks.size(), 0.95, [&](Index t) {
    const auto [j, begin, end] = tasks[t];
    Refitter refitter(jobs[j], *full_fits[j], results[j]);
    for (Index fold = begin; fold < end; ++fold) refitter.refit(fold);
  });
  return results;
}

}  // namespace mlpselect
