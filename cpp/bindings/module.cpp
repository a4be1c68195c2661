// Converts, releases the GIL and calls the core. mlpselect/_core/bindings.pyi describes the result.
#include "bindings/convert.hpp"
#include "bindings/run.hpp"
#include "core/models/network_member.hpp"
#include "core/models/polynomial/model.hpp"
#include "core/network/noise.hpp"
#include "core/selection/compare.hpp"

namespace mlpselect::bindings {
namespace {

using namespace py::literals;

// Python holds it by value, and the core's functions share what it points to.
struct HeldPredictor {
  std::shared_ptr<const Predictor> own;
};

py::tuple as_tuple(const Moments& moments) {
  const Index d = moments.mean.cols();
  return py::make_tuple(to_array(moments.mean), to_array(moments.function, d),
                        to_array(moments.noise, d));
}

// Of an array with a square matrix for each row.
Matrix flat_rows(const Record& matrices, Index side) {
  const Vector values = matrices.vector();
  require(side > 0 && values.size() % (side * side) == 0, "the matrices are not square");
  return RowMatrix::Map(values.data(), values.size() / (side * side), side * side);
}

Matrix scales_for(const Matrix& errors, const Record& scales) {
  Matrix flat = flat_rows(scales, errors.cols());
  require(flat.rows() == errors.rows() || flat.rows() == 1, "the scales do not match the errors");
  return flat;
}

void bind_comparison(py::module_& m) {
  // Local, because each build of the core has a class of this name.
  py::class_<Dataset>(m, "Dataset", py::module_local()).def(py::init<const Record&>(), "record"_a);
  m.def(
      "compare",
      [](const std::vector<const Dataset*>& tables, std::vector<Record> records, int threads,
         const py::object& progress) {
        require(tables.size() == records.size(), "each job needs a table");
        std::vector<Job> jobs;
        for (std::size_t j = 0; j < tables.size(); ++j) {
          require(tables[j], "each job needs a table");
          jobs.push_back({tables[j], std::move(records[j])});
        }
        return run(threads, progress, [&] { return compare(jobs); });
      },
      "tables"_a, "jobs"_a, "threads"_a, "progress"_a);
  m.def(
      "standardise",
      [](const Dataset& data, const Record& view, int threads) {
        return run(threads, [&] {
          const Training rows(data, view, first_integers(data.x.rows()));
          return Record(Record::Fields{{"inputs", rows.inputs->record()},
                                       {"transform", rows.outputs.transform.record()},
                                       {"offset", rows.outputs.scaling.centre},
                                       {"scale", rows.outputs.scaling.scale},
                                       {"x", rows.x},
                                       {"y", rows.y},
                                       {"weights", rows.weights}});
        });
      },
      "table"_a, "view"_a, "threads"_a);
  m.def(
      "fit_standardised",
      [](const std::string& kind, const Record& settings, const Matrix& x, const Matrix& y,
         const Vector& weights, std::uint64_t seed, int threads) {
        const Record view;
        const Request request{std::make_shared<Training>(x, y, weights), view, settings, seed,
                              Request::kAllRows};
        const Kind& own = kind_named(kind);
        const Fit fit = run(
            threads, [&] { return own.fit ? own.fit(request) : own.fit_together({&request})[0]; });
        return std::pair(fit.predictor->record(), fit.details);
      },
      "kind"_a, "settings"_a, "x"_a, "y"_a, "weights"_a, "seed"_a, "threads"_a);
  m.def("count_terms", [](const Matrix& z, const IndexVector& owners, Index degree, Index most) {
    return polynomial::terms_for(z, owners, degree, most).rows();
  });
}

void bind_prediction(py::module_& m) {
  py::class_<HeldPredictor>(m, "Predictor", py::module_local())
      .def(py::init([](const Record& record) { return HeldPredictor{Predictor::from(record)}; }))
      .def_property_readonly("typical_noise",
                             [](const HeldPredictor& p) { return to_array(p.own->typical_noise); })
      .def("centre",
           [](const HeldPredictor& p, const NewRows& x, int threads) {
             return to_array(run(threads, [&] { return p.own->forecast(x, {}).mean; }));
           })
      .def("moments",
           [](const HeldPredictor& p, const NewRows& x, int threads) {
             return as_tuple(run(threads, [&] { return p.own->forecast(x, {true}); }));
           })
      .def("log_density",
           [](const HeldPredictor& p, const NewRows& x, const Matrix& observed, const Record& added,
              int threads) {
             const Question question{
                 false, observed, added.is_null() ? Matrix() : flat_rows(added, p.own->outputs())};
             return run(threads, [&] { return p.own->forecast(x, question).log_density; });
           })
      .def("slopes",
           [](const HeldPredictor& p, const NewRows& x, int threads) {
             return stacked(run(threads, [&] { return p.own->slopes(x); }));
           })
      .def("draws", [](const HeldPredictor& p, const NewRows& x, Index count, bool noise,
                       std::uint64_t seed) {
        Random random(seed, 0);
        require(count >= 0, "a count is negative");
        return stacked(run(1, [&] { return p.own->draws(x, count, noise, random); }), true);
      });
  m.def("pool", [](const Record& recipe,
                   const std::vector<std::tuple<Matrix, Record, Record>>& given) {
    std::vector<Moments> parts;
    for (const auto& [mean, function, noise] : given) {
      parts.push_back({mean, flat_rows(function, mean.cols()), flat_rows(noise, mean.cols())});
      const Moments &own = parts.back(), &first = parts[0];
      require(own.function.rows() == mean.rows() && own.noise.rows() == mean.rows() &&
                  mean.rows() == first.mean.rows() && mean.cols() == first.mean.cols(),
              "the parts' moments differ in shape");
    }
    require(!parts.empty(), "a blend has no parts");
    return as_tuple(Recipe::from(recipe, parts.size(), parts[0].mean.cols()).pool(parts));
  });
  m.def("draw_weights", [](const Matrix& factor, const std::optional<Vector>& prior, Index count,
                           std::uint64_t seed) {
    require(count >= 0 && (!prior || prior->size() == factor.rows()),
            "the covariance does not fit");
    Random random(seed, 0);
    return to_array(draw_weights({factor, prior.value_or(Vector())}, count, random).transpose());
  });
}

void bind_preprocessing(py::module_& m) {
  py::class_<InputMap>(m, "InputMap", py::module_local())
      .def(py::init(&InputMap::from))
      .def("__call__", [](const InputMap& map, const NewRows& x) { return to_array(map(x)); })
      .def("slopes", [](const InputMap& map, const NewRows& x, const Matrix& by_z) {
        require(by_z.rows() == x.rows() && by_z.cols() == map.width(), "the slopes do not match");
        std::vector<Matrix> by_x{Matrix::Zero(x.rows(), x.cols())};
        map.add_slopes(x, {by_z}, by_x);
        return to_array(by_x[0]);
      });
  m.def("pretreat", [](const Record& steps, Matrix x, const std::optional<Vector>& reference) {
    Pretreatment own(steps, x.cols(), reference.value_or(Vector()));
    const Vector rounding = own.rounding(x);
    if (!reference) own.learn_reference(x);
    own.apply(x);
    return py::make_tuple(to_array(x), rounding);
  });
  m.def("fit_unskewing", [](const Matrix& x) {
    const auto found = fit_unskewing(x);
    return found ? found->record() : Record();
  });
}

void bind_noise(py::module_& m) {
  m.def("distances", [](const Matrix& errors, const Record& scales) {
    return distances(errors, scales_for(errors, scales)).squares;
  });
  m.def("log_student", [](const Matrix& errors, const Record& scales, double freedom) {
    return log_student(errors, scales_for(errors, scales), freedom);
  });
  m.def("scatter_across_gaps",
        [](const Matrix& errors) { return to_array(scatter_across_gaps(errors)); });
  m.def("held_out_noise", [](const Matrix& errors, const Vector& weights, double freedom) {
    require(weights.size() == errors.rows(), "the weights do not match the errors");
    return to_array(held_out_noise(errors, weights, freedom));
  });
}

}  // namespace

void bind_parts(py::module_& m);

PYBIND11_MODULE(MLPSELECT_MODULE, m) {
  m.attr("NOISE_FLOOR") = kNoiseFloor;
  py::register_local_exception_translator([](std::exception_ptr error) {
    try {
      std::rethrow_exception(error);
    } catch (const Refusal& refusal) {
      py::set_error(py::module_::import("mlpselect._errors").attr("InputError"), refusal.what());
    }
  });
  bind_comparison(m);
  bind_prediction(m);
  bind_preprocessing(m);
  bind_noise(m);
  bind_parts(m);
  m.def("start_trace", &start_trace);
  m.def("finish_trace", [] {
    std::vector<std::pair<int, double>> events;
    for (const auto& [event, seconds] : finish_trace())
      events.emplace_back(static_cast<int>(event), seconds);
    return events;
  });
}

}  // namespace mlpselect::bindings
