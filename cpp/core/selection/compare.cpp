#include "core/selection/compare.hpp"

#include <algorithm>
#include <deque>

#include "core/base/parallel.hpp"
#include "core/models/conjugate/model.hpp"

namespace mlpselect {
namespace {

// Of the tables that are copied for the fits of one bundle, and of their number.
constexpr Index kCellsAtOnce = 4'000'000;
constexpr std::size_t kFitsAtOnce = 512;

RowLists part_of(const RowLists& lists, Index first, Index end) {
  require(0 <= first && first < end && end <= lists.lists(), "the part is no run of folds");
  const Index start = lists.begin(first);
  return {lists.rows.segment(start, lists.ends[end - 1] - start),
          lists.ends.segment(first, end - first).array() - start};
}

// One job's results, as they come in.
class Sheet {
 public:
  explicit Sheet(const Job& own)
      : job(own), task(job.record["task"].text()), kind(kind_named(job.record["kind"].text())) {
    if (task == "fit") return;
    const Index n = job.data->x.rows();
    left_out_ = row_lists(job.record["left_out"], n);
    scored_ = row_lists(job.record["scored"], n);
    require(left_out_.lists() == scored_.lists(), "the folds' two lists differ in number");
    if (const Record& part = job.record["part"]; !part.is_null()) {
      first_ = part.list().at(0).whole();
      left_out_ = part_of(left_out_, first_, part.list().at(1).whole());
      scored_ = part_of(scored_, first_, part.list().at(1).whole());
    }
    if (task == "warm") return;
    const Index entries = scored_.rows.size(), d = job.data->y.cols();
    whole_ = fit_output_map(*job.data, job.record["view"]["transform"], job.data->y);
    forecast_ = {{Matrix(entries, d), Matrix(entries, d * d), Matrix(entries, d * d)},
                 Vector(entries)};
    observed_.resize(entries, d);
    power_ = unit_ = offset_ = Matrix(fits(), d);
    unconverged_ = variance_factors_ = has_student_noise_ = Vector(fits());
    details_ = predictors_ = Record::List(fits());
    if (job.record["is_kept"].is_null()) return;
    is_kept_ = job.record["is_kept"].matrix();
    require(is_kept_.rows() >= first_ + fits(), "a fold lacks its inputs");
  }

  Index fits() const { return task == "folds" ? left_out_.lists() : 1; }

  Request request(Index f) const {
    const Record &view = job.record["view"], &settings = job.record["settings"];
    const std::uint64_t seed = job.record["seed"].bits();
    if (task != "folds")
      return {job.data->without({}, view), view, settings, seed, Request::kAllRows};
    const Index fold = first_ + f;
    if (is_kept_.rows() == 0)
      return {job.data->without(left_out_[f], view), view, settings, seed + fold, fold};
    const Record own = Record(view).set("is_kept", Vector(is_kept_.row(fold)));
    return {job.data->without(left_out_[f], own), view, settings, seed + fold, fold};
  }

  void score_warm(const Request& request) {
    const Training& training = request.training;
    const auto [mean, densities, unconverged] =
        conjugate::warm_scores(training, request.settings, left_out_, scored_);
    const Vector slopes = training.outputs.log_slope(job.data->y(scored_.rows, all));
    result_.set("mean", mean)
        .set("log_densities", Vector(densities + slopes))
        .set("unconverged", unconverged);
  }

  void take(const Request& request, Fit fit) {
    if (!request.is_fold()) {
      result_.set("predictor", fit.predictor->record()).set("details", std::move(fit.details));
      return;
    }
    const Index f = request.fold - first_;
    const OutputMap& outputs = request.training.outputs;
    score(f, *fit.predictor, outputs);
    unconverged_[f] = fit.unconverged_share;
    variance_factors_[f] = fit.predictor->law.variance_factor();
    has_student_noise_[f] = fit.predictor->has_student_noise;
    power_.row(f) = outputs.transform.power;
    unit_.row(f) = outputs.transform.unit;
    details_[f] = std::move(fit.details);
    if (job.record["keeps_fits"].flag()) predictors_[f] = fit.predictor->record();
  }

  // The earliest fold's reason stands, whichever thread is first.
  void refuse(Index f, const char* reason) {
    const std::lock_guard lock(mutex_);
    if (!refusal_ || f < refusal_->first) refusal_ = {f, reason};
  }

  Record result() {
    if (refusal_) return Record().set("refusal", refusal_->second);
    if (task != "folds") return std::move(result_);
    const Index entries = observed_.rows(), d = observed_.cols();
    result_.set("mean", forecast_.mean)
        .set("observed", observed_)
        .set("log_densities", forecast_.log_density);
    result_.set("function", Record::shaped(forecast_.function, {entries, d, d}));
    result_.set("noise", Record::shaped(forecast_.noise, {entries, d, d}));
    result_.set("unconverged", unconverged_).set("variance_factor", variance_factors_);
    result_.set("has_student_noise", has_student_noise_).set("offset", offset_);
    result_.set("power", power_).set("unit", unit_).set("details", std::move(details_));
    return std::move(result_.set("predictors", std::move(predictors_)));
  }

  const Job& job;
  const std::string task;
  const Kind& kind;

 private:
  // A row with missing inputs gets the mean of its completions' predictions, and their covariance
  // besides. Returns what that adds to the prediction for the filled row.
  Matrix average_over_gaps(const Predictor& predictor, const IndexVector& rows,
                           Matrix& added) const {
    const Dataset& data = *job.data;
    const Index d = predictor.outputs(), draws = data.completions.cols();
    Matrix shifts = Matrix::Zero(rows.size(), d);
    added.setZero(rows.size(), d * d);
    for (Index i = 0; i < rows.size() && draws > 0; ++i) {
      const Index row = rows[i], count = data.gaps.size(row);
      if (count == 0) continue;
      RowMatrix x = data.x.row(row).replicate(draws + 1, 1);
      x.topRows(draws)(all, data.gaps[row]) =
          data.completions.middleRows(data.gaps.begin(row), count).transpose();
      const Matrix means = predictor.forecast(x, {}).mean,
                   mean = means.topRows(draws).colwise().mean();
      shifts.row(i) = mean - means.row(draws);
      added.row(i) = outer_rows(means.topRows(draws).rowwise() - mean.row(0)).colwise().mean();
    }
    return shifts;
  }

  void score(Index f, const Predictor& predictor, const OutputMap& outputs) {
    const IndexVector rows = scored_[f];
    const Index first = scored_.begin(f), count = rows.size();
    const Matrix y = job.data->y(rows, all), observed = outputs(y);
    Question question{true};
    const Matrix shifts = average_over_gaps(predictor, rows, question.added_function);
    question.observed = observed - shifts;
    const Forecast own = predictor.forecast(RowMatrix(job.data->x(rows, all)), question);
    forecast_.log_density.segment(first, count) = own.log_density + outputs.log_slope(y);

    const Vector ratios = outputs.scaling.scale.cwiseQuotient(whole_.scaling.scale);
    // Under another power the values can lie so far from all rows' centre as to lose their digits.
    const Vector& centre =
        (outputs.transform.kind == "yeo-johnson" ? outputs : whole_).scaling.centre;
    offset_.row(f) = centre;
    const Vector offsets = (outputs.scaling.centre - centre).cwiseQuotient(whole_.scaling.scale);
    const Vector squares = outer_rows(ratios.transpose()).transpose();
    forecast_.mean.middleRows(first, count) =
        ((own.mean + shifts) * ratios.asDiagonal()).rowwise() + offsets.transpose();
    observed_.middleRows(first, count) =
        (observed * ratios.asDiagonal()).rowwise() + offsets.transpose();
    forecast_.function.middleRows(first, count) =
        (own.function + question.added_function) * squares.asDiagonal();
    forecast_.noise.middleRows(first, count) = own.noise * squares.asDiagonal();
  }

  RowLists left_out_, scored_;
  Index first_ = 0;  // of the job's folds
  Matrix is_kept_;
  OutputMap whole_;
  Forecast forecast_;
  Matrix observed_, power_, unit_, offset_;
  Vector unconverged_, variance_factors_, has_student_noise_;
  Record::List details_, predictors_;
  Record result_;
  std::mutex mutex_;
  std::optional<std::pair<Index, std::string>> refusal_;
};

// Fits of one kind that are made together: for each, its sheet and its fold.
using Bundle = std::vector<std::pair<Sheet*, Index>>;

void fit_alone(Sheet& sheet, Index f) {
  try {
    const Request request = sheet.request(f);
    sheet.task == "warm" ? sheet.score_warm(request) : sheet.take(request, sheet.kind.fit(request));
  } catch (const Refusal& refusal) {
    sheet.refuse(f, refusal.what());
  }
}

void fit_together(const Bundle& bundle) {
  std::vector<std::optional<Request>> made(bundle.size());
  for_each(
      bundle.size(), [&](Index i) { made[i].emplace(bundle[i].first->request(bundle[i].second)); },
      0);
  std::vector<const Request*> requests;
  for (const auto& request : made) requests.push_back(&*request);
  std::vector<Fit> fits = bundle[0].first->kind.fit_together(requests);
  for_each(bundle.size(), [&](Index i) { bundle[i].first->take(*made[i], std::move(fits[i])); });
}

bool goes_together(const Sheet& sheet) { return sheet.kind.fit_together && sheet.task != "warm"; }

std::vector<Bundle> bundles_of(std::deque<Sheet>& sheets) {
  std::vector<Sheet*> order;
  for (Sheet& sheet : sheets) order.push_back(&sheet);
  std::stable_sort(order.begin(), order.end(), [](const Sheet* a, const Sheet* b) {
    return a->job.record["cost"].number_or(0) > b->job.record["cost"].number_or(0);
  });
  std::vector<Bundle> bundles;
  std::map<const Kind*, std::pair<std::size_t, Index>>
      open;  // each kind's last bundle, and its cells
  for (Sheet* sheet : order) {
    const Index cells = sheet->job.data->x.size() + sheet->job.data->y.size();
    for (Index f = 0; f < sheet->fits(); ++f) {
      if (!goes_together(*sheet)) {
        bundles.push_back({{sheet, f}});
        continue;
      }
      auto& [place, taken] = open[&sheet->kind];
      if (taken == 0 || taken + cells > kCellsAtOnce || bundles[place].size() == kFitsAtOnce) {
        place = bundles.size(), taken = 0;
        bundles.emplace_back();
      }
      bundles[place].emplace_back(sheet, f);
      taken += cells;
    }
  }
  return bundles;
}

}  // namespace

std::vector<Record> compare(const std::vector<Job>& jobs) {
  std::deque<Sheet> sheets(jobs.begin(), jobs.end());
  const std::vector<Bundle> bundles = bundles_of(sheets);
  for_each(bundles.size(), [&](Index b) {
    const auto [sheet, f] = bundles[b][0];
    goes_together(*sheet) ? fit_together(bundles[b]) : fit_alone(*sheet, f);
  });
  std::vector<Record> results;
  for (Sheet& sheet : sheets) results.push_back(sheet.result());
  return results;
}

}  // namespace mlpselect
