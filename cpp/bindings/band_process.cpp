#include "core/engines/band_process.hpp"

#include "bindings/convert.hpp"
#include "bindings/run.hpp"

namespace mlpselect::bindings {
namespace {

band_process::Job band_job(py::handle source) {
  band_process::Job job{field<Matrix>(source, "x"),
                        field<IndexVector>(source, "ends"),
                        field<std::vector<Matrix>>(source, "points"),
                        field<Matrix>(source, "y"),
                        field<Vector>(source, "row_weights"),
                        field<double>(source, "constant_variance"),
                        field<double>(source, "first_weight"),
                        field<double>(source, "first_noise"),
                        field<double>(source, "least_noise"),
                        field<Index>(source, "tied_rounds"),
                        field<Index>(source, "free_rounds")};
  const Index rows = job.x.rows();
  require(job.y.rows() == rows && job.row_weights.size() == rows, "the rows do not match");
  for (const Matrix& points : job.points) require(points.rows() == rows, "the rows do not match");
  for (Index j = 0; j < job.y.cols(); ++j)
    require(!job.y.col(j).array().isNaN().all(), "an output has no rows");
  require(job.ends.size() > 0 && job.ends.maxCoeff() == job.x.cols(), "the bands do not match");
  for (Index k = 0; k < job.ends.size(); ++k)
    require(job.ends[k] > (k ? job.ends[k - 1] : 0), "a band is empty");
  return job;
}

py::list weigh_bands(const py::sequence& sources, int threads, const py::object& progress) {
  using namespace py::literals;
  std::vector<band_process::Job> jobs;
  for (py::handle source : sources) jobs.push_back(band_job(source));
  std::vector<std::vector<band_process::Fit>> results;
  run(threads, progress, [&](Team& team) { results = band_process::fit(jobs, team); });
  py::list all;
  for (const auto& fits : results) {
    py::list outputs;
    for (const band_process::Fit& fit : fits) {
      outputs.append(py::dict("weights"_a = fit.weights, "noise"_a = fit.noise,
                              "log_evidence"_a = fit.log_evidence));
    }
    all.append(outputs);
  }
  return all;
}

}  // namespace

void bind_band_process(py::module_& m) {
  m.def("weigh_bands", &weigh_bands, py::arg("jobs"), py::arg("threads"), py::arg("progress"));
}

}  // namespace mlpselect::bindings
