// The three searches over starting weights. Each returns a list of modes for each job.
#include "bindings/convert.hpp"
#include "bindings/run.hpp"
#include "core/engines/evidence.hpp"
#include "core/engines/unit_ladder.hpp"

namespace mlpselect::bindings {
namespace {

using namespace py::literals;

py::dict describe_rung(const Mode& mode) {
  return py::dict("theta"_a = mode.theta, "objective"_a = mode.objective,
                  "converged"_a = mode.converged, "covariance"_a = mode.covariance);
}

py::dict describe_fit(const Mode& mode) {
  return py::dict("times_reached"_a = mode.times_reached, "probe_means"_a = mode.prediction.means,
                  "probe_covariances"_a = mode.prediction.covariances, **describe_rung(mode));
}

py::dict describe_evidence_fit(const Mode& mode) {
  return py::dict("precisions"_a = mode.precisions, "log_evidence"_a = mode.log_evidence,
                  "effective_weights"_a = mode.effective_weights, **describe_fit(mode));
}

LadderJob ladder_job(Converter& converter, py::handle source) {
  LadderJob job{converter.problem(source.attr("largest")),
                {field<double>(source, "bound"), field<double>(source, "eta")},
                field<Index>(source, "starts"),
                field<std::uint64_t>(source, "seed")};
  const Problem& problem = job.largest;
  require(problem.network.layers().size() == 2 && problem.network.inputs() > 0 && job.starts > 0,
          "a ladder needs inputs, one hidden layer and a start");
  require(problem.decay == 0 && !problem.noise.is_student(),
          "a ladder needs Gaussian noise and no decay");
  return job;
}

template <class Job, class Convert>
void bind_search(py::module_& m, const char* name, Convert convert,
                 std::vector<std::vector<Mode>> (*find)(const std::vector<Job>&, Team&),
                 py::dict (*describe)(const Mode&)) {
  const auto call = [=](const py::sequence& sources, int threads, const py::object& progress) {
    Converter converter;
    std::vector<Job> jobs;
    for (py::handle source : sources) jobs.push_back(std::invoke(convert, converter, source));
    std::vector<std::vector<Mode>> found;
    run(threads, progress, [&](Team& team) { found = find(jobs, team); });
    std::vector<py::list> described(jobs.size());
    for (std::size_t j = 0; j < jobs.size(); ++j) {
      for (const Mode& mode : found[j]) described[j].append(describe(mode));
    }
    return described;
  };
  m.def(name, call, "jobs"_a, "threads"_a, "progress"_a);
}

}  // namespace

void bind_searches(py::module_& m) {
  bind_search(m, "search", &Converter::search_job, search, describe_fit);
  bind_search(m, "evidence", &Converter::search_job, maximise_evidence, describe_evidence_fit);
  bind_search(m, "bounded", ladder_job, climb_ladders, describe_rung);
}

}  // namespace mlpselect::bindings
