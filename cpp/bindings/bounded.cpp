#include "bindings/convert.hpp"
#include "bindings/run.hpp"
#include "core/engines/unit_ladder.hpp"

namespace mlpselect::bindings {
namespace {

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

py::list run_ladders(const py::sequence& sources, int threads, const py::object& progress) {
  Converter converter;
  std::vector<LadderJob> jobs;
  for (py::handle source : sources) jobs.push_back(ladder_job(converter, source));
  std::vector<std::vector<Rung>> ladders;
  run(threads, progress, [&](Team& team) {
    for (const LadderJob& job : jobs) ladders.push_back(climb_ladder(job, team, 1.0 / jobs.size()));
  });
  py::list all;
  for (const auto& ladder : ladders) {
    py::list rungs;
    for (const Rung& rung : ladder) {
      rungs.append(py::dict(py::arg("theta") = rung.theta, py::arg("objective") = rung.objective,
                            py::arg("converged") = rung.converged,
                            py::arg("covariance") = rung.covariance));
    }
    all.append(rungs);
  }
  return all;
}

}  // namespace

void bind_bounded(py::module_& m) {
  m.def("bounded", &run_ladders, py::arg("jobs"), py::arg("threads"), py::arg("progress"));
}

}  // namespace mlpselect::bindings
