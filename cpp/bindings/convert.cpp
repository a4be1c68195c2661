#include "bindings/convert.hpp"

#include <pybind11/numpy.h>

namespace mlpselect::bindings {
namespace {

using Array = py::array_t<double, py::array::c_style | py::array::forcecast>;

auto as_matrix(const Array& array) {
  require(array.ndim() == 2, "a table must have two dimensions");
  using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  return RowMajor::Map(array.data(), array.shape(0), array.shape(1));
}

RowLists row_lists(py::handle source, Index rows) {
  RowLists lists{field<IndexVector>(source, "rows"), field<IndexVector>(source, "ends")};
  require((lists.rows.array() >= 0 && lists.rows.array() < rows).all(), "no such row");
  for (Index f = 0; f < lists.lists(); ++f) {
    require(lists.size(f) >= 0 && lists.ends[f] <= lists.rows.size(), "row lists overlap");
  }
  return lists;
}

}  // namespace

std::shared_ptr<const Table> Converter::table(py::object rows) {
  for (const auto& [known, table] : tables_) {
    if (known.is(rows)) return table;
  }
  const auto x = field<Array>(rows, "x"), y = field<Array>(rows, "y");
  const auto row_weights = field<Vector>(rows, "weights");
  require(as_matrix(x).rows() == row_weights.size() && as_matrix(y).rows() == row_weights.size(),
          "inputs, outputs and weights differ in length");
  tables_.emplace_back(rows, std::make_shared<Table>(as_matrix(x), as_matrix(y), row_weights));
  return tables_.back().second;
}

Problem Converter::problem(py::handle source) {
  const py::object rows = source.attr("rows");
  auto converted = table(rows);
  auto sizes = field<std::vector<Index>>(source, "hidden");
  sizes.insert(sizes.begin(), converted->inputs.columns() - 1);
  sizes.push_back(converted->outputs.columns());
  require(*std::min_element(sizes.begin() + 1, sizes.end()) > 0, "a layer has no units");
  const bool is_tanh = field<std::string>(source, "activation") == "tanh";
  NoiseLaw noise{field<std::optional<Matrix>>(source, "noise_covariance").value_or(Matrix()),
                 field<double>(source, "noise_freedom")};
  require(noise.freedom > 0, "the degrees of freedom must be positive");
  require(noise.covariance.size() == 0 ||
              (noise.covariance.rows() == sizes.back() && noise.covariance.cols() == sizes.back()),
          "the noise covariance has the wrong shape");
  return {Network(sizes, is_tanh ? Activation::kTanh : Activation::kLogistic), std::move(converted),
          noise, field<double>(source, "decay"), field<double>(source, "tolerance")};
}

Vector theta_for(const Problem& problem, py::handle source) {
  auto theta = source.cast<Vector>();
  require(theta.size() == problem.network.weight_count(), "theta does not fit the network");
  return theta;
}

SearchJob Converter::search_job(py::handle source) {
  SearchJob job{problem(source.attr("problem")),      {},
                field<Index>(source, "starts"),       field<Index>(source, "max_modes"),
                field<std::uint64_t>(source, "seed"), {}};
  if (const py::object screening = source.attr("screening"); !screening.is_none()) {
    job.screening = problem(screening);
    require(job.screening->network.weight_count() == job.problem.network.weight_count(),
            "two different networks");
  }
  if (const py::object inputs = source.attr("probe"); !inputs.is_none()) {
    job.new_inputs = as_matrix(inputs.cast<Array>());
    require(job.new_inputs->cols() == job.problem.network.inputs(),
            "the probe rows do not fit the network");
  }
  for (py::handle theta : py::getattr(source, "given_starts", py::tuple())) {
    job.given_starts.push_back(theta_for(job.problem, theta));
  }
  require(job.starts >= 0, "a negative number of starts");
  require(job.starts + job.given_starts.size() > 0 && job.max_modes > 0,
          "a job needs a start and a mode");
  return job;
}

HeldOutJob Converter::held_out_job(py::handle source) {
  const Problem whole = problem(source.attr("problem"));
  HeldOutJob job{whole, theta_for(whole, source.attr("theta")),
                 row_lists(source.attr("left_out"), whole.table->rows()),
                 row_lists(source.attr("scored"), whole.table->rows()),
                 field<bool>(source, "newton")};
  require(job.left_out.lists() == job.scored.lists(), "the folds' two lists differ in number");
  return job;
}

}  // namespace mlpselect::bindings
