#include "core/preprocess/scaling.hpp"

#include <algorithm>
#include <cmath>

namespace mlpselect {
namespace {

using Column = Eigen::ArrayXd;

// Between 0 and 2 the Yeo-Johnson transform covers the whole line, so it can always be inverted.
constexpr int kPowerSteps = 40;
// It bends at about one unit from zero. For an output of one sign the unit is a small part of its
// deviation, which makes the transform nearly a plain power. With both signs so sharp a bend would
// fall among the data and blow up the noise there, so the unit is the whole deviation.
constexpr double kBendOfOneSign = 0.1;
constexpr double kBendOfALog = 1e-3;  // of the least value, so that all values lie well past it
constexpr double kSkewed = 1;         // as a log-normal quantity whose 95% span a factor of 3.5
constexpr Index kFewestValues = 4;    // of a column worth evening out
constexpr double kLargestExponent = 350;

Column measured(const Column& values) { return values(where(!values.isNaN())); }

std::pair<double, double> mean_and_deviation(const Eigen::Ref<const Column>& values) {
  if (values.size() == 0) return {0, 0};
  const double centre = values[0] + (values - values[0]).mean();
  if (std::isnan(centre) && values.hasNaN()) return mean_and_deviation(measured(values));
  const double reach = (values - centre).abs().maxCoeff();
  if (!(reach > 2 * std::numeric_limits<double>::epsilon() * std::abs(centre))) return {centre, 0};
  return {centre, reach * std::sqrt(((values - centre) / reach).square().mean())};
}

Column powers_at(const Column& y, double power) {
  return (y >= 0).select(Column::Constant(y.size(), power), 2 - power);
}

// `logs` is log(1 + |y| / unit).
Column bent(const Column& y, const Column& logs, double power) {
  const Column powers = powers_at(y, power);
  return y.sign() *
         (powers > 0).select((powers * logs).min(kLargestExponent).expm1() / powers, logs);
}

// Under a log a product of powers is linear, so it stands unless a test at about 1% rejects it.
constexpr double kForTheLog = 3;
constexpr double kWideInLogs = 0.5;  // a deviation at which 95% span a factor of 7

// The log is taken unless another power gains more than `for_the_log` in log likelihood.
double best_power(const Column& y, double unit, double for_the_log = 0) {
  const Column logs = (y.abs() / unit).log1p();
  const double signed_logs = (y.sign() * logs).mean();
  double best = 0, highest = -kInfinity;
  for (int step = 0; step <= kPowerSteps; ++step) {
    const double power = 2.0 * step / kPowerSteps;
    const double spread = mean_and_deviation(bent(y, logs, power)).second;
    const double likelihood = (power - 1) * signed_logs - std::log(spread > 0 ? spread : 1) +
                              (step == 0) * for_the_log / y.size();
    if (likelihood > highest) highest = likelihood, best = power;
  }
  return best;
}

bool has_many_values(Column values) {
  std::sort(values.begin(), values.end());
  return std::unique(values.begin(), values.end()) - values.begin() >= kFewestValues;
}

bool is_skewed(const Column& values) {
  const auto [centre, scale] = mean_and_deviation(values);
  return scale > 0 && std::abs(((values - centre) / scale).cube().mean()) >= kSkewed &&
         has_many_values(values);
}

// Whether that fits clearly better than a Gaussian does.
bool is_log_normal(const Column& values) {
  if (values.size() == 0 || !(values.minCoeff() > 0)) return false;
  const auto [centre, spread] = mean_and_deviation(values.log());
  const double gain = std::log(mean_and_deviation(values).second / spread) - centre;
  return spread > kWideInLogs && gain * values.size() > kForTheLog && has_many_values(values);
}

}  // namespace

Scaling centre_and_scale(const Matrix& x) {
  Scaling found{Vector(x.cols()), Vector(x.cols())};
  for (Index j = 0; j < x.cols(); ++j)
    std::tie(found.centre[j], found.scale[j]) = mean_and_deviation(x.col(j).array());
  return found;
}

Matrix snapped(const Matrix& standardised) {
  return (standardised.array() * 0x1p28).rint() * 0x1p-28;
}

Transform Transform::from(const Record& record, Index columns) {
  return {record["kind"].text(), record["power"].vector(columns), record["unit"].vector(columns)};
}

Record Transform::record() const {
  return Record::Fields{{"kind", kind}, {"power", power}, {"unit", unit}};
}

Matrix Transform::operator()(Matrix y) const {
  for (Index j = 0; j < y.cols() && kind != "none"; ++j) {
    const Column own = y.col(j);
    // A value that has no log gets no density from log_slope().
    const Column values = kind == "log" ? Column((own <= 0).select(0, own.log()))
                                        : bent(own, (own.abs() / unit[j]).log1p(), power[j]);
    y.col(j) = own.isNaN().select(own, values);
  }
  return y;
}

Matrix Transform::log_slope(Matrix y) const {
  if (kind == "none") return Matrix::Zero(y.rows(), y.cols());
  if (kind == "log") return (y.array() > 0).select(-y.array().log(), -kInfinity);
  for (Index j = 0; j < y.cols(); ++j) {
    const Column own = y.col(j);
    y.col(j) = (powers_at(own, power[j]) - 1) * (own.abs() / unit[j]).log1p() - std::log(unit[j]);
  }
  return y;
}

Transform fit_transform(const Record::List& kinds, const Matrix& y) {
  const bool is_mixed = kinds.size() > 1;
  require(kinds.size() == (is_mixed ? std::size_t(y.cols()) : 1), "the transforms do not match");
  Transform found{is_mixed ? "yeo-johnson" : kinds[0].text(), Vector::Ones(y.cols()),
                  Vector::Ones(y.cols())};
  for (Index j = 0; j < y.cols() && found.kind == "yeo-johnson"; ++j) {
    const Column own = measured(y.col(j));
    const std::string& kind = kinds[is_mixed ? j : 0].text();
    const double scale = mean_and_deviation(own).second;
    if (scale > 0)
      found.unit[j] = scale * ((own < 0).any() && (own > 0).any() ? 1 : kBendOfOneSign);
    if (kind == "log" && own.size() > 0) {
      found.power[j] = 0;
      found.unit[j] = kBendOfALog * own.minCoeff();
    } else if (kind == "yeo-johnson" && own.size() > 0) {
      found.power[j] = best_power(own, found.unit[j]);
    }
  }
  return found;
}

std::optional<Transform> fit_unskewing(const Matrix& x) {
  Transform found{"yeo-johnson", Vector::Ones(x.cols()), Vector::Ones(x.cols())};
  for (Index j = 0; j < x.cols(); ++j) {
    const Column own = measured(x.col(j));
    // Few rows of a quantity that spans decades may miss its tail, and its logs still show it.
    if (!is_skewed(own) && !is_log_normal(own)) continue;
    // A quantity that is never negative may span decades, so it bends at its least value, or
    // without any zero well below that, where a power of 0 is a true log.
    const double unit = own.minCoeff() > 0    ? own.minCoeff() / 100
                        : own.minCoeff() == 0 ? (own > 0).select(own, kInfinity).minCoeff()
                                              : mean_and_deviation(own).second;
    found.power[j] = best_power(own, unit, kForTheLog);
    if (found.power[j] != 1) found.unit[j] = unit;
  }
  return (found.power.array() != 1).any() ? std::optional(found) : std::nullopt;
}

Vector OutputMap::log_slope(const Matrix& y) const {
  const Matrix each =
      transform.log_slope(y).rowwise() - scaling.scale.array().log().matrix().transpose();
  return y.array().isNaN().select(0, each).rowwise().sum();
}

}  // namespace mlpselect
