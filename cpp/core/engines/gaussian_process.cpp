#include "core/engines/gaussian_process.hpp"

#include <optional>

#include "core/engines/gaussian_process_prediction.hpp"

namespace mlpselect::gaussian_process {
namespace {

Observations part_of(const Job& job, Index output, const IndexVector& rows) {
  return {job.x(rows, Eigen::placeholders::all), job.y.col(output)(rows), job.weights(rows)};
}

Fit find_hyperparameters(const Job& job, Index output) {
  const Prior& prior = job.priors[static_cast<std::size_t>(output)];
  Summit best{prior.centre, 0, true};
  std::optional<Search> search;
  for (const IndexVector& rows : job.stages) {
    const bool is_first = !search;
    search.emplace(part_of(job, output, rows), job.constant_variance, prior);
    if (!is_first) best = search->climb(best.logs);
    for (Index s = 0; is_first && s < job.starts.cols(); ++s) {
      const Summit summit =
          search->climb(prior.centre + prior.free.cwiseProduct(job.starts.col(s)));
      if (s == 0 || summit.value < best.value) best = summit;
    }
  }
  Fit fit;
  fit.objective = best.value;
  fit.converged = best.converged;
  // Every output has the same stream, so that its fit does not depend on its place in the table.
  fit.logs = search && job.draws > 0 ? search->draw(best.logs, job.draws, Random(job.seed, 0))
                                     : Matrix(best.logs);
  return fit;
}

Fit fit_output(const Job& job, Index output) {
  Fit fit = find_hyperparameters(job, output);
  const Observations all{job.x, job.y.col(output), job.weights};
  const Observations centres = part_of(job, output, job.centres);
  for (Matrix* matrix : {&fit.coefficients, &fit.weights, &fit.residuals, &fit.variances}) {
    matrix->resize(job.centres.size(), fit.logs.cols());
  }
  fit.probe_means.resize(job.probe.rows(), fit.logs.cols());
  fit.probe_variances.resizeLike(fit.probe_means);
  for (Index draw = 0; draw < fit.logs.cols(); ++draw) {
    const Kernel kernel(fit.logs.col(draw), job.constant_variance);
    Vector weights = centres.weights;
    std::optional<Conditioned> process(std::in_place, kernel, centres.x, weights);
    Vector coefficients = process->coefficients(centres.y);
    fit.variances.col(draw) = process->precisions().cwiseInverse();
    fit.residuals.col(draw) = -coefficients.cwiseProduct(fit.variances.col(draw));
    if (centres.y.size() < all.y.size()) {
      coefficients = projected_coefficients(kernel, centres.x, all);
      weights = gathered_weights(kernel, centres.x, all);
      process.emplace(kernel, centres.x, weights);
    }
    fit.coefficients.col(draw) = coefficients;
    fit.weights.col(draw) = weights;
    fit.probe_means.col(draw) = mean(kernel, centres.x, coefficients, job.probe);
    fit.probe_variances.col(draw) = process->variance(job.probe);
  }
  return fit;
}

}  // namespace

std::vector<std::vector<Fit>> fit(const std::vector<Job>& jobs, Team& team) {
  std::vector<std::vector<Fit>> fits;
  std::vector<std::pair<std::size_t, Index>> tasks;
  for (std::size_t j = 0; j < jobs.size(); ++j) {
    fits.emplace_back(jobs[j].priors.size());
    for (Index output = 0; output < jobs[j].y.cols(); ++output) tasks.emplace_back(j, output);
  }
  team.for_each(static_cast<Index>(tasks.size()), 1, [&](Index task) {
    const auto [j, output] = tasks[static_cast<std::size_t>(task)];
    fits[j][static_cast<std::size_t>(output)] = fit_output(jobs[j], output);
  });
  return fits;
}

}  // namespace mlpselect::gaussian_process
