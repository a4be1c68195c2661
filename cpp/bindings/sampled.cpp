#include "core/engines/sampled.hpp"

#include <pybind11/eigen.h>
#include <pybind11/stl.h>

#include "bindings/convert.hpp"
#include "bindings/run.hpp"

namespace mlpselect::bindings {
namespace {

using namespace py::literals;

sampled::Layout sampled_layout(py::handle source) {
  const auto inputs = field<Index>(source, "inputs"), outputs = field<Index>(source, "outputs");
  const auto hidden = field<std::vector<Index>>(source, "hidden");
  require(inputs >= 0 && outputs > 0 &&
              std::all_of(hidden.begin(), hidden.end(), [](Index units) { return units > 0; }),
          "a layer is empty");
  return {inputs, hidden, outputs};
}

bool all_below(const IndexVector& indices, Index count) {
  return (indices.array() >= 0 && indices.array() < count).all();
}

sampled::Job sampled_job(py::handle source) {
  const py::object rows = source.attr("rows"), prior = source.attr("prior");
  const py::object schedule = source.attr("schedule");
  const sampled::Job job{
      sampled_layout(source.attr("layout")),
      {field<Matrix>(rows, "x"), field<Matrix>(rows, "y"), field<Vector>(rows, "weights"),
       field<Vector>(source, "floors"), field<bool>(source, "has_tails")},
      {field<Vector>(prior, "centres"), field<Vector>(prior, "scales"),
       field<IndexVector>(prior, "layer_gain"), field<IndexVector>(prior, "input_gain"),
       field<Vector>(prior, "gain_spreads")},
      field<Vector>(prior, "start_spreads"),
      field<IndexVector>(prior, "held"),
      {field<Index>(schedule, "steps"), field<Index>(schedule, "warm_up"),
       field<Index>(schedule, "draws"), field<Index>(schedule, "release"),
       field<Index>(schedule, "first_rows"), field<double>(schedule, "memory"),
       field<double>(schedule, "energy_error")},
      field<Index>(source, "chains"),
      field<std::uint64_t>(source, "seed")};
  const auto& [x, y, row_weights, floors, has_tails] = job.data;
  require(x.rows() > 0 && y.rows() == x.rows() && row_weights.size() == x.rows(),
          "the rows do not match");
  require(
      x.cols() == job.layout.inputs && y.cols() == job.layout.outputs && floors.size() == y.cols(),
      "the columns do not match");
  for (Index size : {job.prior.centres.size(), job.prior.scales.size(), job.start_spreads.size(),
                     job.prior.layer_gain.size(), job.prior.input_gain.size()})
    require(size == job.layout.size, "the prior does not match the network");
  const Index gains = job.prior.gain_spreads.size();
  require(all_below(job.prior.layer_gain, gains) && all_below(job.prior.input_gain, gains) &&
              all_below(job.held, job.layout.size),
          "the prior does not match the network");
  const sampled::Schedule& plan = job.schedule;
  require(job.chains > 0 && plan.first_rows > 0 && plan.draws > 0 && 0 <= plan.release &&
              plan.release <= plan.warm_up && plan.warm_up + plan.draws <= plan.steps,
          "the schedule is out of order");
  return job;
}

std::vector<Matrix> sample_networks(const py::sequence& sources, int threads,
                                    const py::object& progress) {
  std::vector<sampled::Job> jobs;
  for (py::handle source : sources) jobs.push_back(sampled_job(source));
  std::vector<Matrix> draws;
  run(threads, progress, [&](Team& team) { draws = sampled::sample(jobs, team); });
  return draws;
}

py::dict sampled_posterior(py::handle source, const sampled::Floats& theta) {
  const sampled::Job job = sampled_job(source);
  const sampled::Blocks blocks(job.data);
  sampled::Posterior posterior(job.layout, job.prior, job.data, blocks);
  require(theta.size() == posterior.size(), "the parameters do not match");
  sampled::Floats gradient(theta.size());
  const double value = posterior.evaluate(theta, gradient);
  return py::dict("value"_a = value, "gradient"_a = gradient);
}

template <auto kFunction>
auto from_draws(py::handle source, const Matrix& x) {
  const sampled::Draws draws{sampled_layout(source.attr("layout")),
                             field<Matrix>(source, "weights").transpose(),
                             field<Vector>(source, "floors")};
  require(draws.weights.rows() == draws.layout.size && draws.weights.cols() > 0 &&
              draws.floors.size() == draws.layout.outputs && x.cols() == draws.layout.inputs,
          "the shapes do not match");
  decltype(kFunction(draws, x)) result;
  run_alone([&] { result = kFunction(draws, x); });
  return result;
}

std::tuple<Matrix, Matrix, Matrix> sampled_moments(py::handle source, const Matrix& x) {
  auto [mean, uncertainty, noise] = from_draws<sampled::moments>(source, x);
  return {std::move(mean), std::move(uncertainty), std::move(noise)};
}

}  // namespace

void bind_sampled(py::module_& m) {
  m.def("sample_networks", &sample_networks, "jobs"_a, "threads"_a, "progress"_a);
  m.def("sampled_posterior", &sampled_posterior, "job"_a, "theta"_a);
  m.def("sampled_means", &from_draws<sampled::means>, "draws"_a, "x"_a);
  m.def("sampled_moments", &sampled_moments, "draws"_a, "x"_a);
}

}  // namespace mlpselect::bindings
