#include "core/engines/gaussian_process.hpp"

#include <pybind11/eigen.h>
#include <pybind11/stl.h>

#include "bindings/convert.hpp"
#include "bindings/run.hpp"
#include "core/engines/gaussian_process_prediction.hpp"

namespace mlpselect::bindings {
namespace {

namespace gp = gaussian_process;
using namespace py::literals;

void require_rows(const IndexVector& rows, Index count) {
  require(rows.size() > 0 && rows.minCoeff() >= 0 && rows.maxCoeff() < count, "no such rows");
}

gp::Kernel kernel_for(const Vector& logs, double constant_variance, const Matrix& rows) {
  require(logs.size() == rows.cols() + 2, "a kernel has a log for each input, and two more");
  return {logs, constant_variance};
}

gp::Job process_job(py::handle source) {
  gp::Job job{field<Matrix>(source, "x"),
              field<Matrix>(source, "y"),
              field<Vector>(source, "weights"),
              field<double>(source, "constant_variance"),
              {},
              field<Matrix>(source, "starts").transpose(),
              field<std::vector<IndexVector>>(source, "stages"),
              field<Index>(source, "draws"),
              field<IndexVector>(source, "centres"),
              field<std::uint64_t>(source, "seed"),
              field<Matrix>(source, "probe")};
  const Index rows = job.x.rows(), size = job.x.cols() + 2;
  const auto centres = field<Matrix>(source, "prior_centres");
  const auto precision = field<Matrix>(source, "prior_precision");
  const auto free = field<Vector>(source, "free");
  require(job.y.rows() == rows && job.weights.size() == rows, "the rows do not match");
  require(centres.rows() == job.y.cols() && centres.cols() == size && precision.rows() == size &&
              precision.cols() == size && free.size() == size && job.starts.rows() == size,
          "a kernel has a log for each input, and two more");
  require(job.probe.cols() == job.x.cols(), "the inputs do not match");
  require_rows(job.centres, rows);
  for (const IndexVector& stage : job.stages) require_rows(stage, rows);
  for (Index o = 0; o < centres.rows(); ++o)
    job.priors.push_back({centres.row(o), precision, free});
  return job;
}

py::list fit_processes(const py::sequence& sources, int threads, const py::object& progress) {
  std::vector<gp::Job> jobs;
  for (py::handle source : sources) jobs.push_back(process_job(source));
  std::vector<std::vector<gp::Fit>> results;
  run(threads, progress, [&](Team& team) { results = gp::fit(jobs, team); });
  py::list all;
  for (const auto& fits : results) {
    py::list outputs;
    for (const gp::Fit& fit : fits) {
      outputs.append(py::dict("logs"_a = fit.logs, "coefficients"_a = fit.coefficients,
                              "weights"_a = fit.weights, "residuals"_a = fit.residuals,
                              "variances"_a = fit.variances, "probe_means"_a = fit.probe_means,
                              "probe_variances"_a = fit.probe_variances,
                              "objective"_a = fit.objective, "converged"_a = fit.converged));
    }
    all.append(outputs);
  }
  return all;
}

// Calls `mean` or `slopes` for each row of `logs` and of `coefficients`.
template <auto kFunction>
auto for_each_process(const Matrix& logs, double constant_variance, const Matrix& centres,
                      const Matrix& coefficients, const Matrix& x) {
  require(coefficients.rows() == logs.rows() && coefficients.cols() == centres.rows() &&
              centres.rows() > 0 && x.cols() == centres.cols() && logs.cols() == x.cols() + 2,
          "the shapes do not match");
  std::vector<std::invoke_result_t<decltype(kFunction), gp::Kernel, Matrix, Vector, Matrix>> values;
  run_alone([&] {
    for (Index p = 0; p < logs.rows(); ++p) {
      values.push_back(
          kFunction({logs.row(p), constant_variance}, centres, coefficients.row(p), x));
    }
  });
  return values;
}

py::dict likelihood_of(const Vector& logs, double constant_variance, const Matrix& x,
                       const Vector& y, const Vector& weights) {
  kernel_for(logs, constant_variance, x);
  require(x.rows() > 0 && y.size() == x.rows() && weights.size() == x.rows(),
          "the rows do not match");
  gp::Likelihood likelihood({x, y, weights}, constant_variance);
  const double value = likelihood.evaluate(logs);
  const Vector gradient = likelihood.gradient();
  const Matrix information = likelihood.information()
                                 .topLeftCorner(logs.size(), logs.size())
                                 .selfadjointView<Eigen::Lower>();
  return py::dict("value"_a = value, "gradient"_a = gradient, "information"_a = information);
}

gp::Conditioned condition(const Vector& logs, double constant_variance, const Matrix& centres,
                          const Vector& weights) {
  const gp::Kernel kernel = kernel_for(logs, constant_variance, centres);
  require(centres.rows() > 0 && weights.size() == centres.rows(), "the rows do not match");
  std::optional<gp::Conditioned> process;
  run_alone([&] { process.emplace(kernel, centres, weights); });
  return std::move(*process);
}

Vector variance_at(const gp::Conditioned& process, const Matrix& x) {
  require(x.cols() == process.inputs(), "the inputs do not match");
  Vector result;
  run_alone([&] { result = process.variance(x); });
  return result;
}

Matrix covariance_between(const gp::Conditioned& process, const Matrix& a, const Matrix& b) {
  require(a.cols() == process.inputs() && b.cols() == a.cols(), "the inputs do not match");
  Matrix result;
  run_alone([&] { result = process.covariance(a, b); });
  return result;
}

}  // namespace

void bind_gaussian_process(py::module_& m) {
  m.attr("PROCESS_JITTER") = gp::Kernel::kJitter;
  m.def("fit_processes", &fit_processes, "jobs"_a, "threads"_a, "progress"_a);
  m.def("process_means", &for_each_process<gp::mean>, "logs"_a, "constant_variance"_a, "centres"_a,
        "coefficients"_a, "x"_a);
  m.def("process_slopes", &for_each_process<gp::slopes>, "logs"_a, "constant_variance"_a,
        "centres"_a, "coefficients"_a, "x"_a);
  m.def("process_likelihood", &likelihood_of, "logs"_a, "constant_variance"_a, "x"_a, "y"_a,
        "weights"_a);
  // Local, because each build of the core has a class of this name.
  py::class_<gp::Conditioned>(m, "ConditionedProcess", py::module_local())
      .def("variance", &variance_at, "x"_a)
      .def("covariance", &covariance_between, "a"_a, "b"_a);
  m.def("condition_process", &condition, "logs"_a, "constant_variance"_a, "centres"_a, "weights"_a);
}

}  // namespace mlpselect::bindings
