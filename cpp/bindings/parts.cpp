// The steps of the method, each callable alone, on rows that are standardised already.
#include "bindings/convert.hpp"
#include "bindings/run.hpp"
#include "core/lanes/descent.hpp"
#include "core/lanes/minimiser.hpp"
#include "core/models/band_process/weights.hpp"
#include "core/models/conjugate/held_out.hpp"
#include "core/models/conjugate/search.hpp"
#include "core/models/evidence/search.hpp"
#include "core/models/gaussian_process/model.hpp"
#include "core/models/gaussian_process/prediction.hpp"
#include "core/models/network_member.hpp"
#include "core/models/sampled/model.hpp"
#include "core/network/hessian.hpp"
#include "core/network/sensitivity.hpp"
#include "core/solvers/minimiser.hpp"
#include "core/solvers/unit_ladder.hpp"

namespace mlpselect::bindings {
namespace {

namespace gp = gaussian_process;
using namespace py::literals;

Problem problem_in(const Record& record) {
  const Record& rows = record["rows"];
  return problem_of(record, rows["x"].matrix(), rows["y"].matrix(), rows["weights"].vector());
}

Vector theta_for(const Problem& problem, const Record& theta) {
  return theta.vector(problem.network.weight_count());
}

Record described(const std::vector<Mode>& modes) {
  Record::List each;
  for (const Mode& mode : modes) {
    each.push_back(Record::Fields{{"theta", mode.theta},
                                  {"objective", mode.objective},
                                  {"converged", mode.converged},
                                  {"covariance", mode.covariance},
                                  {"times_reached", Record::whole_number(mode.times_reached)},
                                  {"precisions", mode.precisions},
                                  {"log_evidence", mode.log_evidence},
                                  {"effective_weights", mode.effective_weights}});
  }
  return each;
}

SearchJob search_job(const Record& record) {
  SearchJob job{problem_in(record["problem"]),
                {},
                record["starts"].whole(),
                record["max_modes"].whole(),
                record["seed"].bits()};
  if (!record["screening"].is_null()) job.screening = problem_in(record["screening"]);
  for (const Record& theta : record["given_starts"].list())
    job.given_starts.push_back(theta_for(job.problem, theta));
  require(
      !job.screening || job.screening->network.weight_count() == job.problem.network.weight_count(),
      "two different networks");
  require(job.starts + job.given_starts.size() > 0 && job.max_modes > 0,
          "a job needs a start and a mode");
  return job;
}

void bind_searches(py::module_& m) {
  m.def("search", [](const std::vector<Record>& records, int threads, const py::object& progress) {
    std::vector<SearchJob> jobs;
    for (const Record& record : records) jobs.push_back(search_job(record));
    Record::List found;
    for (const auto& modes : run(threads, progress, [&] { return search(jobs); }))
      found.push_back(described(modes));
    return found;
  });
  m.def("evidence", [](const Record& record, int threads) {
    const SearchJob job = search_job(record);
    require(job.starts > 0, "a job needs a start");
    return described(run(threads, [&] {
      return maximise_evidence(job.problem, job.screening, job.starts, job.max_modes, job.seed);
    }));
  });
  m.def(
      "bounded",
      [](const Record& largest, double bound, double eta, Index starts, std::uint64_t seed,
         int threads, const py::object& progress) {
        const LadderJob job{problem_in(largest), {bound, eta}, starts, seed};
        const Problem& problem = job.largest;
        require(problem.network.layers().size() == 2 && problem.network.inputs() > 0 && starts > 0,
                "a ladder needs inputs, one hidden layer and a start");
        require(problem.decay == 0 && !problem.noise.is_student(),
                "a ladder needs Gaussian noise and no decay");
        return described(run(threads, progress, [&] { return climb_ladder(job); }));
      },
      "largest"_a, "bound"_a, "eta"_a, "starts"_a, "seed"_a, "threads"_a, "progress"_a);
  m.def("hold_out", [](const Record& record, int threads) {
    const Problem problem = problem_in(record["problem"]);
    const HeldOutJob job{problem, theta_for(problem, record["theta"]),
                         row_lists(record["left_out"], problem.table->rows()),
                         row_lists(record["scored"], problem.table->rows()),
                         record["newton"].flag()};
    require(job.left_out.lists() == job.scored.lists(), "the folds' two lists differ in number");
    const HeldOut found = run(threads, [&] { return hold_out(job); });
    return py::dict(
        "residuals"_a = to_array(found.residuals.transpose()),
        "covariance"_a = to_array(found.covariance.transpose(), problem.network.outputs()),
        "objective"_a = found.objective, "steps"_a = found.steps, "converged"_a = found.converged);
  });
}

// A problem evaluated at given weights.
struct Evaluated {
  Evaluated(const Record& source, const Record& theta)
      : problem(problem_in(source)), objective(problem), point(problem) {
    point.theta = theta_for(problem, theta);
    objective.evaluate(point);
  }

  Problem problem;
  Objective objective;
  Point point;
};

Matrix symmetric(const Matrix& padded, Index size) {
  return padded.topLeftCorner(size, size).selfadjointView<Eigen::Lower>();
}

py::array jacobian_at(const Record& source, const Record& theta) {
  const Evaluated at(source, theta);
  const Table& table = *at.problem.table;
  const Index d = at.problem.network.outputs(), q = at.point.theta.size();
  const Index rows = table.inputs.block_rows();
  RowJacobians block(at.problem.network, rows);
  std::vector<Matrix> result(d, Matrix(table.rows(), q));
  for (Index b = 0; b * rows < table.rows(); ++b) {
    block.compute(table, at.point, b, 0, rows, Matrix::Identity(d, d));
    const Index count = std::min(rows, table.rows() - b * rows);
    for (Index o = 0; o < d; ++o)
      result[o].middleRows(b * rows, count) = block.of_output(o).topLeftCorner(count, q);
  }
  return stacked(std::move(result));
}

// For each problem, in a lane of its own: F, the gradient and the Gauss-Newton step at its weights,
// and F after so many cycles from there.
Record::List in_lanes(const std::vector<Record>& sources, const std::vector<Record>& thetas,
                      Index cycles) {
  require(!sources.empty() && sources.size() <= lanes::kLanes && thetas.size() == sources.size(),
          "there must be weights for each problem, and a lane");
  std::vector<Problem> problems;
  Index rows = 0;
  for (const Record& source : sources)
    rows = std::max(rows, problems.emplace_back(problem_in(source)).table->rows());
  const Network& network = problems[0].network;
  const Index q = network.weight_count(), count = problems.size();
  lanes::Objective objective(network, rows);
  lanes::Minimiser minimiser(network, rows);
  lanes::Reals theta(lanes::whole_chains(q), 0), gradient = theta;
  for (int l = 0; l < count; ++l) {
    require(lanes::key_of(problems[l].network) == lanes::key_of(network), "the networks differ");
    const Vector own = theta_for(problems[l], thetas[l]);
    objective.load(l, problems[l], {});
    minimiser.start(l, problems[l], own, {}, 0);
    for (Index w = 0; w < q; ++w) theta[w][l] = own[w];
  }
  const lanes::Real value = objective.evaluate(theta.data(), gradient.data());
  lanes::Cholesky matrix(q);
  objective.normal_matrix(theta.data(), matrix);
  matrix.factorise(objective.decay());
  lanes::Reals step = gradient;
  matrix.solve(step.data());
  lanes::Real after = value;
  for (Index c = 0; c < cycles; ++c) after = minimiser.cycle().value;
  Record::List found;
  for (int l = 0; l < count; ++l) {
    const auto own = [&](const lanes::Reals& values) {
      return Vector(Vector::NullaryExpr(q, [&](Index w) { return values[w][l]; }));
    };
    found.push_back(Record::Fields{{"objective", double{value[l]}},
                                   {"gradient", own(gradient)},
                                   {"step", own(step)},
                                   {"after", double{after[l]}}});
  }
  return found;
}

void bind_derivatives(py::module_& m) {
  m.def("in_lanes", &in_lanes);
  m.def(
      "minimise",
      [](const Record& source, const Record& theta, Index max_steps) {
        const Problem problem = problem_in(source);
        Minimiser minimiser(problem);
        const Progress progress = run(1, [&] {
          minimiser.start_at(theta_for(problem, theta));
          return minimiser.minimise(max_steps);
        });
        return py::dict("theta"_a = minimiser.point().theta,
                        "objective"_a = minimiser.point().value, "steps"_a = progress.steps,
                        "converged"_a = progress.converged);
      },
      "problem"_a, "theta"_a, "max_steps"_a = Minimiser::kMaxSteps);
  m.def(
      "normal_matrix",
      [](const Record& source, const Record& theta, Index repeats) {
        Evaluated at(source, theta);
        NormalMatrix builder(at.problem);
        for (Index r = 1; r < repeats; ++r) builder.build(at.objective, at.point);
        return symmetric(builder.build(at.objective, at.point), at.point.theta.size());
      },
      "problem"_a, "theta"_a, "repeats"_a = 1);
  m.def("derivatives", [](const Record& source, const Record& theta) {
    Evaluated at(source, theta);
    Vector gradient;
    at.objective.gradient(at.point, gradient);
    NormalMatrix builder(at.problem);
    const Matrix further =
        second_order_terms(at.objective, at.point, NoiseResponse(at.objective, at.point));
    Matrix hessian = symmetric(builder.build(at.objective, at.point) + further, gradient.size());
    hessian.diagonal() += at.objective.decay;
    return py::dict("objective"_a = at.point.value, "gradient"_a = gradient, "hessian"_a = hessian,
                    "operations_per_row"_a = builder.operations_per_row());
  });
  m.def("jacobian", &jacobian_at);
  m.def("weight_covariance", [](const Record& source, const Record& theta,
                                const Record& precisions) {
    Evaluated at(source, theta);
    at.objective.decay = theta_for(at.problem, precisions);
    const auto [factor, prior] = run(1, [&] { return weight_covariance(at.objective, at.point); });
    return std::pair(factor, prior);
  });
}

// One output's process at one draw of its hyperparameters.
struct Process {
  const Matrix& checked(const Matrix& x) const {
    require(x.cols() == centres.cols(), "the inputs do not match");
    return x;
  }

  gp::Kernel kernel;
  Matrix centres;
  Vector coefficients;
  gp::Conditioned conditioned;
};

Process process_in(const Record& member, Index output, Index draw) {
  const gp::Form form = gp::form_in(member, output);
  const Matrix centres = member["centres"].matrix();
  const Index draws = member["logs"].extent(1), all_draws = member["logs"].extent(0) * draws;
  require(0 <= draw && draw < draws && centres.rows() > 0, "the process has no such draw");
  const auto own = [&](const char* name, Index size) {
    return Vector(member[name].matrix(all_draws, size).row(output * draws + draw));
  };
  const gp::Kernel kernel(own("logs", form.size()), form);
  return {kernel,
          centres,
          own("coefficients", centres.rows()),
          {kernel, centres, own("centre_weights", centres.rows())}};
}

void bind_process(py::module_& m) {
  m.attr("PROCESS_JITTER") = gp::Kernel::kJitter;
  m.attr("PROCESS_RAMPS") = gp::kRamps[0];
  // Of the first output and draw of a member's record, at its centres.
  m.def("process_likelihood", [](const Record& member, const Vector& y) {
    const Process at = process_in(member, 0, 0);
    require(y.size() == at.centres.rows(), "the rows do not match");
    gp::Likelihood likelihood({at.centres, y, member["centre_weights"].matrix().row(0)},
                              at.kernel.form);
    const Vector logs = member["logs"].matrix().row(0);
    const double value = likelihood.evaluate(logs);
    const Vector gradient = likelihood.gradient();
    return py::dict("value"_a = value, "gradient"_a = gradient,
                    "information"_a = symmetric(likelihood.information(), logs.size()));
  });
  // Local, because each build of the core has a class of this name.
  py::class_<Process>(m, "Process", py::module_local())
      .def(py::init(&process_in))
      .def("to_centres",
           [](const Process& p, const Matrix& x) {
             return gp::kernel_between(p.kernel, p.checked(x), p.centres);
           })
      .def("inverse_factor", [](const Process& p) { return p.conditioned.inverse_factor(); })
      .def("to_coordinates",
           [](const Process& p) {
             const Index count = p.kernel.form.pieces(p.centres).cols();
             return Matrix(p.kernel.from_pieces(Matrix::Identity(count, count)).topRows(count));
           })
      .def("coordinates",
           [](const Process& p) {
             return Matrix(p.kernel.scaled(p.centres).topRows(p.centres.rows()));
           })
      .def("mean",
           [](const Process& p, const Matrix& x) {
             return gp::mean(p.kernel, p.centres, p.coefficients, p.checked(x));
           })
      .def("variance",
           [](const Process& p, const Matrix& x) { return p.conditioned.variance(p.checked(x)); })
      .def("covariance", [](const Process& p, const Matrix& a, const Matrix& b) {
        return p.conditioned.covariance(p.checked(a), p.checked(b));
      });
}

// The job that the sampler would run, and its log posterior with its gradient at any `theta`.
py::dict sampled_posterior(const Record& settings, const Matrix& x, const Matrix& y,
                           const Vector& weights, const std::optional<sampled::Floats>& theta,
                           Index repeats) {
  const sampled::Job job = sampled::job_for({x, y, weights}, settings, 0);
  const sampled::Blocks blocks(job.data);
  sampled::Posterior posterior(job.layout, job.prior, job.data, blocks);
  const sampled::Floats at = theta.value_or(sampled::Floats::Zero(posterior.size()));
  require(at.size() == posterior.size(), "the parameters do not match");
  sampled::Floats gradient(at.size());
  double value = 0;
  for (Index r = 0; r < repeats; ++r) value = posterior.evaluate(at, gradient);
  const sampled::Prior& prior = job.prior;
  return py::dict("value"_a = value, "gradient"_a = gradient, "x"_a = job.data.x,
                  "y"_a = job.data.y, "weights"_a = job.data.row_weights,
                  "floors"_a = job.data.floors, "centres"_a = prior.centres,
                  "scales"_a = prior.scales, "layer_gain"_a = prior.layer_gain,
                  "input_gain"_a = prior.input_gain, "gain_spreads"_a = prior.gain_spreads,
                  "steps"_a = job.schedule.steps);
}

// A row for each draw of chains with the given `steps`, `draws` and `energy_error`, which see all
// rows from the start. Any `centres`, `scales`, `gain_spreads` or `floors` replace the usual ones.
py::array sampled_draws(const Record& settings, const Matrix& x, const Matrix& y,
                        const Vector& weights) {
  sampled::Job job = sampled::job_for({x, y, weights}, settings, 0);
  for (const auto& [name, values] :
       {std::pair("centres", &job.prior.centres), std::pair("scales", &job.prior.scales),
        std::pair("gain_spreads", &job.prior.gain_spreads), std::pair("floors", &job.data.floors)})
    if (!settings[name].is_null()) *values = settings[name].vector(values->size());
  sampled::Schedule& schedule = job.schedule;
  schedule.steps = settings["steps"].whole();
  schedule.draws = settings["draws"].whole();
  schedule.warm_up = schedule.steps / 4, schedule.release = schedule.steps / 8;
  schedule.first_rows = x.rows();
  schedule.energy_error = settings["energy_error"].number();
  require(schedule.draws <= schedule.steps - schedule.warm_up, "a chain has too few steps");
  return to_array(run(1, [&] { return sampled::sample(job); }).transpose());
}

// For one output.
py::dict weigh_bands(const Matrix& x, const Record& ends, const std::vector<Matrix>& points,
                     const Vector& y, const Vector& weights) {
  const band_process::Job job{x, ends.indices(x.cols() + 1), points, y, weights};
  bool fits = y.size() == x.rows() && weights.size() == x.rows() && !y.array().isNaN().all();
  for (const Matrix& own : points) fits = fits && own.rows() == x.rows();
  require(fits && std::is_sorted(job.ends.begin(), job.ends.end()), "the bands do not match");
  const band_process::Weights fit = band_process::weigh(job)[0];
  return py::dict("weights"_a = fit.weights, "noise"_a = fit.noise,
                  "log_evidence"_a = fit.log_evidence);
}

}  // namespace

void bind_parts(py::module_& m) {
  bind_searches(m);
  bind_derivatives(m);
  bind_process(m);
  m.def("sampled_posterior", &sampled_posterior, "settings"_a, "x"_a, "y"_a, "weights"_a,
        "theta"_a = py::none(), "repeats"_a = 1);
  m.def("sampled_draws", &sampled_draws);
  m.def("weigh_bands", &weigh_bands);
}

}  // namespace mlpselect::bindings
