#include "core/models/gaussian_process/model.hpp"

#include <algorithm>

#include "core/base/parallel.hpp"
#include "core/models/gaussian_process/prediction.hpp"
#include "core/models/gaussian_process/search.hpp"

namespace mlpselect::gaussian_process {
namespace {

// Each step of the search costs rows^3, and hyperparameters are well known long before the
// function.
constexpr Index kStartingRows = 300, kSearchedRows = 1000;
// The exact process holds two square matrices, of 72 MB each at this size.
constexpr Index kExactRows = 3000, kInducingRows = 1500;
// On few rows the most probable hyperparameters overfit, and averaging over them is cheap.
constexpr Index kSampledRows = 200, kDraws = 16;
// A path of either pace crosses the posterior, so a chain from the mode needs little warm-up. The
// thorough one also has time to fit its leaps to an awkward posterior.
constexpr Pace kThorough{0.01, 12, 2, 6, 0.5}, kBrief{0.05, 4, 1, 4, 0.7},
    kBriefAndLight{0.05, 1, 1, 4, 0.7};
// Curves have some ten times the logs, and the last of their climb only overfits.
constexpr double kToleranceWithCurves = 0.5;

// The second start is rough, with little noise.
constexpr double kRougher = -1.5, kQuieter = -1;
// The third is smooth. The Matern kernel imitates that with scales several times too long.
constexpr double kShorterIfSmooth = -1;
// A standardised value further than this factor from 1 acts like 0 or infinity, and could overflow.
constexpr double kExtreme = 1e30;
// The predictive variance is itself uncertain, so its tails are a little heavy.
constexpr double kFreedom = 16;

struct Rows {
  Matrix x, y;
  Vector weights;
};

// Sorted, and with one weighted row wherever all rows of the same inputs agree exactly. The
// likelihood would take each such copy as proof that there is no noise.
Rows without_copies(const Training& training) {
  const Index n = training.x.rows(), p = training.x.cols();
  RowMatrix whole(n, p + training.y.cols());
  whole << training.x, training.y.array().isNaN().select(kInfinity, training.y);
  IndexVector order = first_integers(n);
  std::stable_sort(order.begin(), order.end(), [&](Index a, Index b) {
    return std::lexicographical_compare(&whole(a, 0), &whole(a, 0) + whole.cols(), &whole(b, 0),
                                        &whole(b, 0) + whole.cols());
  });
  Vector weights = training.weights(order);
  Flags is_kept = Flags::Constant(n, true);
  for (Index first = 0, end = 0; first < n; first = end) {
    while (end < n && whole.row(order[end]).head(p) == whole.row(order[first]).head(p)) ++end;
    if (whole.row(order[first]) != whole.row(order[end - 1])) continue;
    weights[first] = weights.segment(first, end - first).sum();
    is_kept.segment(first + 1, end - first - 1) = false;
  }
  const IndexVector kept = order(where(is_kept));
  return {training.x(kept, all), training.y(kept, all), weights(where(is_kept))};
}

// For one output, in standardised units, with NaN for what is to be estimated.
Vector given_logs(const Request& request, Index output) {
  const Training& training = request.training;
  const InputMap& inputs = *training.inputs;
  const Index p = inputs.width();
  Vector values = Vector::Constant(p + 2, kNaN);
  if (const Record& given = request.settings["length_scales"]; !given.is_null()) {
    const Vector lengths = given.vector();
    for (Index j = 0; j < p; ++j) {
      Index place = j;
      if (request.view["components"].is_null()) {  // any directions then pick columns
        if (inputs.directions) inputs.directions->col(j).maxCoeff(&place);
        place = inputs.columns[place];
      }
      require(place < lengths.size(), "an input has no length scale");
      values[j] = lengths[place] / inputs.scale[j];
    }
  }
  for (const auto& [place, name] : {std::pair(p, "signal_std"), std::pair(p + 1, "noise_std")}) {
    if (const Record& given = request.settings[name]; !given.is_null())
      values[place] =
          given.vector(training.y.cols())[output] / training.outputs.scaling.scale[output];
  }
  return values.array().isNaN().select(kNaN, values.array().max(1 / kExtreme).min(kExtreme).log());
}

IndexVector sorted(IndexVector rows) {
  std::sort(rows.begin(), rows.end());
  return rows;
}

// Of one output. Each matrix has a row for each draw.
struct Process {
  Form form;
  Matrix logs, coefficients = {}, weights = {};
  Vector errors = {};  // at the centres, each left out alone, in its own deviations
  Summit mode = {{}, 0, true};
};

// The starts compete on the first stage's rows, and the winner climbs on in the later one.
Process find_hyperparameters(const Request& request, const Observations& rows,
                             const IndexVector& order, const Vector& given, const Form& form) {
  const bool is_light = request.settings["is_light"].flag();
  const Pace brief = is_light ? kBriefAndLight : kBrief;
  Pace pace = request.settings["is_brief"].flag() ? brief : kThorough;
  if (form.is_curved()) pace.tolerance = kToleranceWithCurves;
  const Index n = rows.y.size(), searched = std::min(n, kSearchedRows), p = rows.x.cols();
  Prior prior = form.is_curved() ? curved_prior(form, rows.x)
                                 : plain_prior(form, given, searched, request.settings["prior"]);
  if (!prior.free.any()) return {form, prior.centre.transpose()};
  const auto search_on = [&](Index size, const Prior& own_prior) {
    const IndexVector own = sorted(order.head(std::min(size, order.size())));
    return std::make_unique<Search>(Observations{rows.x(own, all), rows.y(own), rows.weights(own)},
                                    own_prior, pace);
  };
  // Fewer rows can favour another mode, so a first stage must save much to be worth that.
  const Index first_rows = 2 * searched > 3 * kStartingRows ? kStartingRows : searched;
  auto search = search_on(first_rows, prior);
  Process found{form, {}};
  found.mode = search->climb(prior.centre);
  if (!form.is_curved()) {
    Vector rough = Vector::Constant(p + 2, kRougher);
    rough.tail(2) << 0, kQuieter;
    const Summit other = search->climb(prior.centre + prior.free.cwiseProduct(rough));
    if (other.value < found.mode.value) found.mode = other;
  }
  if (!form.is_curved() && p > 0 && prior.free[0] > 0) {
    const Prior smooth = smooth_prior(prior);
    auto own = search_on(first_rows, smooth);
    Vector start = found.mode.logs;
    start.head(p).array() += kShorterIfSmooth;
    const Summit other = own->climb(start);
    if (other.value < found.mode.value)
      found = {smooth.form, {}, {}, {}, {}, other}, prior = smooth, search = std::move(own);
  }
  if (first_rows < searched && (!is_light || form.is_curved()))
    found.mode = (search = search_on(searched, prior))->climb(found.mode.logs);
  const Index draws = request.settings["draws"].number_or(n > kSampledRows || form.is_curved() ? 0
                                                          : is_light ? kDraws / 4
                                                                     : kDraws);
  // Every output has the same stream, so that its fit does not depend on its place in the table.
  found.logs = draws > 0 ? search->draw(found.mode.logs, draws, Random(request.seed, 0))
                         : Matrix(found.mode.logs);
  found.logs.transposeInPlace();
  return found;
}

void condition(Process& process, const Observations& rows, const IndexVector& own) {
  const Observations centres{rows.x(own, all), rows.y(own), rows.weights(own)};
  const Index draws = process.logs.rows();
  process.coefficients.resize(draws, own.size());
  process.weights = centres.weights.transpose().replicate(draws, 1);
  Vector residuals = Vector::Zero(own.size()), variances = residuals;
  for (Index draw = 0; draw < draws; ++draw) {
    const Kernel kernel(process.logs.row(draw), process.form);
    const Conditioned at_centres(kernel, centres.x, centres.weights);
    const Vector coefficients = at_centres.coefficients(centres.y);
    const Vector variance = at_centres.precisions().cwiseInverse();
    variances += variance / draws;
    residuals -= coefficients.cwiseProduct(variance) / draws;
    process.coefficients.row(draw) = coefficients;
    if (own.size() == rows.y.size()) continue;
    process.coefficients.row(draw) = projected_coefficients(kernel, centres.x, rows);
    process.weights.row(draw) = gathered_weights(kernel, centres.x, rows);
  }
  process.errors = residuals.cwiseQuotient(variances.cwiseSqrt());
}

Record stacked(const std::vector<Process>& processes, Matrix Process::* field) {
  const Index d = processes.size(), draws = processes[0].logs.rows(),
              width = (processes[0].*field).cols();
  Matrix values(d * draws, width);
  for (Index o = 0; o < d; ++o) values.middleRows(o * draws, draws) = processes[o].*field;
  return Record::shaped(values, {d, draws, width});
}

// Without `ramps` the process is plain.
Record fit_one(const Request& request, Index ramps, Vector& objectives) {
  const Record& settings = request.settings;
  Rows rows = without_copies(request.training);
  // Noise that is estimated is that of a row of average weight.
  if (settings["noise_std"].is_null()) rows.weights /= rows.weights.mean();
  rows.weights = rows.weights.cwiseMax(1 / kExtreme);
  const Index n = rows.x.rows(), d = rows.y.cols(), p = rows.x.cols();
  const IndexVector order = Random(request.seed, 1).permutation(n);
  IndexVector centres = first_integers(n);
  if (n > settings["exact_rows"].number_or(kExactRows)) {
    const IndexVector distinct = order(first_of_each(number_rows(rows.x(order, all))));
    const Index most = settings["inducing_rows"].number_or(kInducingRows);
    centres = sorted(distinct.head(std::min(most, distinct.size())));
  }
  Form form{p, static_cast<double>(given_logs(request, 0).hasNaN())};
  if (ramps > 0) form.ramps = Ramps(rows.x, ramps);
  std::vector<Process> processes(d);
  Matrix errors(centres.size(), d);
  objectives.resize(d);
  Vector deviations(d), are_smooth(d);
  for_each(d, [&](Index o) {
    // A row without the output gets no weight, and no part in the search, where its noise would
    // count.
    const Flags is_gap = rows.y.col(o).array().isNaN();
    const Observations own{rows.x, is_gap.select(0, rows.y.col(o)),
                           is_gap.select(1 / kExtreme, rows.weights)};
    Process& process = processes[o];
    process = find_hyperparameters(request, own, order(where(!is_gap(order))),
                                   given_logs(request, o), form);
    condition(process, own, centres);
    errors.col(o) = is_gap(centres).select(kNaN, process.errors);
    const Vector variances = (2 * process.logs.middleCols(p, 2).array()).exp().colwise().mean();
    deviations[o] =
        std::sqrt(variances[1] + Kernel::kJitter * (variances[0] + form.constant_variance));
    are_smooth[o] = process.form.is_smooth;
    objectives[o] = process.mode.value;
  });
  const bool converged = std::all_of(processes.begin(), processes.end(),
                                     [](const Process& each) { return each.mode.converged; });
  const Record record =
      Record::Fields{{"kind", "gaussian_process"},
                     {"centres", Record::shaped(rows.x(centres, all), {centres.size(), p})},
                     {"constant_variance", form.constant_variance},
                     {"are_smooth", are_smooth},
                     {"ramps", form.ramps.record()},
                     {"logs", stacked(processes, &Process::logs)},
                     {"coefficients", stacked(processes, &Process::coefficients)},
                     {"centre_weights", stacked(processes, &Process::weights)},
                     {"covariance", with_deviations(correlation_across_gaps(errors), deviations)},
                     {"converged", converged}};
  return record;
}

}  // namespace

Fit fit(const Request& request) {
  const bool has_curves = request.settings["curves"].flag();
  const Index count = has_curves && !request.settings["is_light"].flag() ? std::size(kRamps) : 1;
  std::vector<Vector> objectives(count);
  Members members(count);
  Vector unconverged(count);
  for_each(count, [&](Index m) {
    const Record record = fit_one(request, has_curves * kRamps[m], objectives[m]);
    members[m] = read(record, request.training.inputs);
    unconverged[m] = !record["converged"].flag();
  });
  return {mixture_of(members, Vector::Constant(count, 1.0 / count), {kInfinity, kFreedom}),
          unconverged.mean(), objectives[0]};
}

}  // namespace mlpselect::gaussian_process
