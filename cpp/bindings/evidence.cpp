#include "core/engines/evidence.hpp"

#include "bindings/convert.hpp"
#include "bindings/run.hpp"

namespace mlpselect::bindings {
namespace {

py::list run_evidence(const py::sequence& sources, int threads, const py::object& progress) {
  using namespace py::literals;
  Converter converter;
  std::vector<EvidenceJob> jobs;
  for (py::handle source : sources) {
    const Problem problem = converter.problem(source.attr("problem"));
    std::optional<Problem> screening;
    if (!source.attr("screening").is_none()) {
      screening = converter.problem(source.attr("screening"));
      require(screening->network.weight_count() == problem.network.weight_count(),
              "two different networks");
    }
    jobs.push_back({problem, screening, field<Index>(source, "starts"),
                    field<Index>(source, "max_modes"), field<std::uint64_t>(source, "seed"),
                    new_inputs_for(problem, source.attr("probe"))});
    require(jobs.back().starts > 0 && jobs.back().max_modes > 0, "a job needs a start and a mode");
  }
  std::vector<std::vector<EvidenceMode>> results;
  run(threads, progress, [&](Team& team) { results = maximise_evidence(jobs, team); });
  py::list all;
  for (const auto& modes : results) {
    py::list found;
    for (const EvidenceMode& mode : modes) {
      found.append(py::dict(
          "theta"_a = mode.theta, "objective"_a = mode.objective,
          "times_reached"_a = mode.times_reached, "converged"_a = mode.converged,
          "covariance"_a = mode.covariance, "probe_means"_a = mode.prediction.means,
          "probe_covariances"_a = mode.prediction.covariances, "precisions"_a = mode.precisions,
          "log_evidence"_a = mode.log_evidence, "effective_weights"_a = mode.effective_weights));
    }
    all.append(found);
  }
  return all;
}

}  // namespace

void bind_evidence(py::module_& m) {
  m.def("evidence", &run_evidence, py::arg("jobs"), py::arg("threads"), py::arg("progress"));
}

}  // namespace mlpselect::bindings
