#include "core/preprocess/input_map.hpp"

#include "core/linalg/decompositions.hpp"
#include "core/preprocess/partial_least_squares.hpp"

namespace mlpselect {
namespace {

// A search tries many counts of components, which can then share one decomposition. Which one
// serves depends on the count alone, so that a result does not depend on what was asked before.
Index directions_to_find(Index count) { return count <= 16 ? 16 : std::max<Index>(count, 50); }

void require_columns(const NewRows& x, const IndexVector& columns) {
  require(columns.size() == 0 || columns.maxCoeff() < x.cols(), "no such column");
}

Matrix columns_of(const NewRows& x, const IndexVector& columns) {
  require_columns(x, columns);
  return x(all, columns);
}

}  // namespace

InputMap InputMap::from(const Record& record) {
  InputMap map;
  map.columns = record["columns"].indices(std::numeric_limits<int>::max());
  const Index count = map.columns.size();
  const Record& reference = record["reference"];
  map.steps = record["steps"];
  map.pretreatment = {map.steps, count, reference.is_null() ? Vector() : reference.vector(count)};
  if (!record["warp"].is_null()) map.warp = Transform::from(record["warp"], count);
  map.centre = record["centre"].vector(count);
  if (!record["directions"].is_null()) map.directions = record["directions"].matrix(count);
  map.scale = record["scale"].vector(map.directions ? map.directions->cols() : count);
  return map;
}

Record InputMap::record() const {
  const Vector& reference = pretreatment.reference();
  return Record::Fields{{"columns", columns},
                        {"steps", steps},
                        {"centre", centre},
                        {"directions", directions ? Record(*directions) : Record()},
                        {"scale", scale},
                        {"warp", warp ? warp->record() : Record()},
                        {"reference", reference.size() ? Record(reference) : Record()}};
}

Matrix InputMap::operator()(const NewRows& x) const {
  // For a small network, each further pass over the rows would cost as much as its units.
  if (!warp && !directions && steps.list().empty()) {
    require_columns(x, columns);
    Matrix z(x.rows(), width());
    for (Index j = 0; j < z.cols(); ++j)
      z.col(j) = (x.col(columns[j]).array() - centre[j]) * (1 / scale[j]);
    return z;
  }
  Matrix z = columns_of(x, columns);
  if (warp) z = (*warp)(std::move(z));
  pretreatment.apply(z);
  z.rowwise() -= centre.transpose();
  if (directions) z = z * *directions;
  for (Index j = 0; j < z.cols(); ++j) z.col(j) /= scale[j];
  return z;
}

void InputMap::add_slopes(const NewRows& x, std::vector<Matrix> by_z,
                          std::vector<Matrix>& by_x) const {
  for (Matrix& slopes : by_z) {
    slopes.array().rowwise() /= scale.array().transpose();
    if (directions) slopes = slopes * directions->transpose();
  }
  const Matrix own = columns_of(x, columns);
  pretreatment.pull_back(warp ? (*warp)(own) : own, by_z);
  for (std::size_t o = 0; o < by_z.size(); ++o) {
    if (warp) by_z[o].array() *= warp->log_slope(own).array().exp();
    by_x[o](all, columns) += by_z[o];
  }
}

Pretreated::Pretreated(const Record& view, const RowMatrix& x, const IndexVector& rows) {
  map.columns = view["columns"].indices(x.cols());
  const Index count = map.columns.size();
  is_beside = view["is_beside"].vector(count).array() > 0;
  z = x(rows, map.columns);
  if (view["unskew"].flag()) map.warp = fit_unskewing(z);
  if (map.warp) z = (*map.warp)(std::move(z));
  map.steps = view["steps"];
  map.pretreatment = {map.steps, count};
  const Vector rounding = map.pretreatment.rounding(z);
  if (!map.pretreatment.is_empty()) map.pretreatment.learn_reference(z);
  map.pretreatment.apply(z);
  const Scaling own = centre_and_scale(z);
  is_seen = view["is_kept"].vector(count).array() > 0 && own.scale.array() > rounding.array();
  map.centre = own.centre;
  map.scale = is_seen.select(own.scale, 1);
  for (Index j = 0; j < count; ++j)
    z.col(j) = (z.col(j).array() - map.centre[j]) / (is_seen[j] ? map.scale[j] : kInfinity);
}

InputMap reduced(const Pretreated& rows, const Record& view, const Matrix& y,
                 const FindDirections& find) {
  InputMap map = rows.map;
  const Flags is_reduced = rows.is_seen && !rows.is_beside &&
                           Flags::Constant(map.width(), !view["components"].is_null());
  const IndexVector whole = where(rows.is_seen && !is_reduced);
  if (!is_reduced.any() && map.pretreatment.is_empty()) {
    if (map.warp) map.warp = {map.warp->kind, map.warp->power(whole), map.warp->unit(whole)};
    map.columns = rows.map.columns(whole);
    map.centre = rows.map.centre(whole);
    map.scale = rows.map.scale(whole);
    return map;
  }
  if (whole.size() == map.width()) return map;

  Matrix axes(map.width(), 0);
  Vector sizes = is_reduced.select(map.scale, 0);  // of the columns, as the reduction sees them
  if (is_reduced.any()) {
    const bool is_scaled = view["scaled"].flag();
    sizes = is_scaled ? Vector(is_reduced.cast<double>()) : Vector(sizes / sizes.maxCoeff());
    const Index count = view["components"].whole(), found = directions_to_find(count);
    const auto centred = [&] { return Matrix(rows.z * sizes.asDiagonal()); };
    if (view["reduction"].text() == "pls") {
      const Matrix known = y.array().isNaN().select(0, y), shares = Matrix::Ones(y.rows(), 1);
      axes = partial_least_squares(centred(), known, shares, count)[0].rotations;
    } else {
      axes = find(found, [&] { return leading_singular_vectors(centred(), found).vectors; });
      axes.conservativeResize(Eigen::NoChange, std::min(count, axes.cols()));
    }
    axes = is_reduced.cast<double>().matrix().asDiagonal() * axes;
    if (is_scaled) axes = map.scale.cwiseInverse().asDiagonal() * axes;
  }
  map.directions = Matrix::Zero(map.width(), axes.cols() + whole.size());
  map.directions->leftCols(axes.cols()) = axes;
  for (Index k = 0; k < whole.size(); ++k) (*map.directions)(whole[k], axes.cols() + k) = 1;
  map.scale.resize(map.directions->cols());
  map.scale << centre_and_scale(rows.z * (rows.map.scale.asDiagonal() * axes)).scale,
      rows.map.scale(whole);
  return map;
}

}  // namespace mlpselect
