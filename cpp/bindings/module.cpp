// Converts, releases the GIL and calls the core. mlpselect/_core/native.pyi describes the result.
#include "bindings/convert.hpp"
#include "bindings/run.hpp"
#include "core/base/task_record.hpp"
#include "core/model/hessian.hpp"
#include "core/model/sensitivity.hpp"
#include "core/solvers/minimiser.hpp"

namespace mlpselect::bindings {
namespace {

using namespace py::literals;

Matrix symmetric(const Matrix& padded, Index size) {
  return padded.topLeftCorner(size, size).selfadjointView<Eigen::Lower>();
}

py::list run_hold_out(const py::sequence& sources, int threads, const py::object& progress) {
  Converter converter;
  std::vector<HeldOutJob> jobs;
  for (py::handle source : sources) jobs.push_back(converter.held_out_job(source));
  std::vector<HeldOut> results;
  run(threads, progress, [&](Team& team) { results = hold_out(jobs, team); });
  py::list all;
  for (const HeldOut& r : results) {
    all.append(py::dict("residuals"_a = r.residuals, "covariance"_a = r.covariance,
                        "objective"_a = r.objective, "steps"_a = r.steps,
                        "converged"_a = r.converged));
  }
  return all;
}

py::list finished_task_record() {
  py::list stages;
  for (const auto& [threads, seconds, waits] : finish_task_record())
    stages.append(py::dict("threads"_a = threads, "seconds"_a = seconds, "waits"_a = waits));
  return stages;
}

// A problem evaluated at given weights.
struct Evaluated {
  Evaluated(py::handle source, py::handle theta)
      : problem(Converter().problem(source)), objective(problem), point(problem) {
    point.theta = theta_for(problem, theta);
    objective.evaluate(point);
  }

  Problem problem;
  Objective objective;
  Point point;
};

py::dict run_minimise(py::handle source, py::handle theta, Index max_steps) {
  const Problem problem = Converter().problem(source);
  const Vector start = theta_for(problem, theta);
  Minimiser minimiser(problem);
  Progress progress;
  run_alone([&] {
    minimiser.start_at(start);
    progress = minimiser.minimise(max_steps);
  });
  return py::dict("theta"_a = minimiser.point().theta, "objective"_a = minimiser.point().value,
                  "steps"_a = progress.steps, "converged"_a = progress.converged);
}

Matrix run_normal_matrix(py::handle source, py::handle theta, Index repeats) {
  Evaluated at(source, theta);
  NormalMatrix builder(at.problem);
  Matrix result;
  run_alone([&] {
    for (Index r = 1; r < repeats; ++r) builder.build(at.objective, at.point);
    result = symmetric(builder.build(at.objective, at.point), at.point.theta.size());
  });
  return result;
}

py::dict run_derivatives(py::handle source, py::handle theta) {
  Evaluated at(source, theta);
  Vector gradient;
  at.objective.gradient(at.point, gradient);
  NormalMatrix builder(at.problem);
  Matrix hessian = symmetric(
      builder.build(at.objective, at.point) +
          second_order_terms(at.objective, at.point, NoiseResponse(at.objective, at.point)),
      gradient.size());
  hessian.diagonal() += at.objective.decay;
  return py::dict("objective"_a = at.point.value, "gradient"_a = gradient, "hessian"_a = hessian,
                  "operations_per_row"_a = builder.operations_per_row());
}

std::vector<Matrix> run_jacobian(py::handle source, py::handle theta) {
  const Evaluated at(source, theta);
  const Table& table = *at.problem.table;
  const Index d = at.problem.network.outputs(), q = at.point.theta.size();
  const Index rows = table.inputs.block_rows();
  RowJacobians block(at.problem.network, rows);
  std::vector<Matrix> result(d, Matrix(table.rows(), q));
  for (Index b = 0; b * rows < table.rows(); ++b) {
    block.compute(table, at.point, b, 0, rows, Matrix::Identity(d, d));
    const Index count = std::min(rows, table.rows() - b * rows);
    for (Index o = 0; o < d; ++o) {
      result[o].middleRows(b * rows, count) = block.of_output(o).topLeftCorner(count, q);
    }
  }
  return result;
}

std::pair<Matrix, Vector> run_weight_covariance(py::handle source, py::handle theta,
                                                py::handle precisions) {
  Evaluated at(source, theta);
  at.objective.decay = theta_for(at.problem, precisions);
  WeightCovariance result;
  run_alone([&] { result = weight_covariance(at.objective, at.point); });
  return {std::move(result.factor), std::move(result.prior_variances)};
}

Matrix run_output_covariances(py::handle source, py::handle theta,
                              const Eigen::Ref<const Matrix>& factor,
                              const Vector& prior_variances) {
  const Problem problem = Converter().problem(source);
  const Vector centre = theta_for(problem, theta);
  require(factor.rows() == centre.size() &&
              (prior_variances.size() == 0 || prior_variances.size() == centre.size()),
          "the covariance does not fit the network");
  const Matrix inputs = problem.table->inputs.to_matrix().leftCols(problem.network.inputs());
  const ReleasedGil released;
  return Predictions(problem.network, centre, factor, prior_variances)(inputs).covariances;
}

}  // namespace

void bind_band_process(py::module_& m);
void bind_gaussian_process(py::module_& m);
void bind_network_mixture(py::module_& m);
void bind_sampled(py::module_& m);
void bind_searches(py::module_& m);

PYBIND11_MODULE(MLPSELECT_MODULE, m) {
  m.attr("NOISE_FLOOR") = kNoiseFloor;
  m.def("affordable_threads", &affordable_threads, "wanted"_a);
  m.def("start_task_record", &start_task_record);
  m.def("finish_task_record", &finished_task_record);
  m.def("hold_out", &run_hold_out, "jobs"_a, "threads"_a, "progress"_a);
  m.def("weight_covariance", &run_weight_covariance, "problem"_a, "theta"_a, "precisions"_a);
  m.def("output_covariances", &run_output_covariances, "problem"_a, "theta"_a, "factor"_a,
        "prior_variances"_a);
  m.def("minimise", &run_minimise, "problem"_a, "theta"_a, "max_steps"_a = Minimiser::kMaxSteps);
  m.def("normal_matrix", &run_normal_matrix, "problem"_a, "theta"_a, "repeats"_a = 1);
  m.def("derivatives", &run_derivatives, "problem"_a, "theta"_a);
  m.def("jacobian", &run_jacobian, "problem"_a, "theta"_a);
  bind_band_process(m);
  bind_gaussian_process(m);
  bind_network_mixture(m);
  bind_sampled(m);
  bind_searches(m);
}

}  // namespace mlpselect::bindings
