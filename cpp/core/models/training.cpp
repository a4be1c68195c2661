#include "core/models/training.hpp"

#include "core/preprocess/pooling.hpp"

namespace mlpselect {
namespace {

// It names the rows and their pretreatment.
std::string key_of(const Record& view, const IndexVector& rows) {
  std::string key;
  for (const char* name : {"columns", "steps", "unskew", "scaled", "is_kept", "is_beside"})
    view[name].append_key(key);
  Record(rows).append_key(key);
  return key;
}

}  // namespace

OutputMap fit_output_map(const Dataset& data, const Record& kinds, const Matrix& y) {
  OutputMap map{fit_transform(kinds.list(), y), {}};
  map.scaling = centre_and_scale(map.transform(y));
  Vector& scale = map.scaling.scale;
  if (scale.minCoeff() == 0)  // constant within this fold
    scale = (scale.array() > 0).select(scale, centre_and_scale(map.transform(data.y)).scale);
  return map;
}

RowLists row_lists(const Record& record, Index below) {
  RowLists lists{record["rows"].indices(below), {}};
  lists.ends = record["ends"].indices(lists.rows.size() + 1);
  for (Index f = 0; f < lists.lists(); ++f) require(lists.size(f) >= 0, "row lists overlap");
  return lists;
}

Dataset::Dataset(const Record& record)
    : x(record["x"].matrix()),
      y(record["y"].matrix(x.rows())),
      weights(record["weights"].vector(x.rows())),
      samples(record["samples"].indices(x.rows(), x.rows())) {
  require(y.size() > 0, "a table has no outputs");
  if (record["gaps"].is_null()) return;
  gaps = row_lists(record["gaps"], x.cols());
  completions = record["completions"].matrix(gaps.rows.size());
  require(gaps.lists() == x.rows() && completions.cols() > 0, "the gaps do not match the rows");
}

std::shared_ptr<const Training> Dataset::without(const IndexVector& left_out,
                                                 const Record& view) const {
  std::string key = key_of(view, left_out);
  for (const char* name : {"components", "reduction", "transform", "pools"})
    view[name].append_key(key);
  return trainings_.get(key, [&] {
    const auto own = std::make_shared<const Training>(*this, view, other_rows(x.rows(), left_out));
    const Index directions = own->inputs->directions ? own->inputs->directions->size() : 0;
    return std::pair(own, own->x.size() + own->y.size() + 2 * own->rows.size() + directions);
  });
}

Training::Training(const Dataset& table, const Record& view, IndexVector own_rows)
    : data(&table), rows(std::move(own_rows)), weights(table.weights(rows)) {
  require(rows.size() > 0, "a fold has no training rows");
  weights /= weights.mean();
  y = table.y(rows, all);
  outputs = fit_output_map(table, view["transform"], y);
  y = snapped(outputs(y));
  const Pretreated pretreated(view, table.x, rows);
  const auto find = [&](Index count, const std::function<Matrix()>& work) {
    return table.directions_.get(key_of(view, rows) + std::to_string(count), [&] {
      const Matrix found = work();
      return std::pair(found, found.size());
    });
  };
  InputMap map = reduced(pretreated, view, y, find);
  if (map.directions) {
    const Matrix to_scores = pretreated.map.scale.asDiagonal() * *map.directions;
    x = snapped(Matrix(pretreated.z * to_scores) * map.scale.cwiseInverse().asDiagonal());
  } else {
    x = snapped(pretreated.z(all, where(pretreated.is_seen)));
  }
  if (const Record::List& pools = view["pools"].list(); !pools.empty()) {
    const Matrix codes =
        pool_levels(pools, {table.x, rows, table.samples(rows), x, y, weights}, map);
    x.conservativeResize(Eigen::NoChange, map.width());
    x.rightCols(codes.cols()) = snapped(codes);
  }
  inputs = std::make_shared<InputMap>(std::move(map));
}

Training::Training(Matrix own_x, Matrix own_y, Vector own_weights)
    : rows(first_integers(own_x.rows())),
      x(std::move(own_x)),
      y(std::move(own_y)),
      weights(std::move(own_weights)) {
  require(rows.size() > 0 && y.rows() == x.rows() && y.cols() > 0 && weights.size() == x.rows(),
          "the rows do not match");
  const Index p = x.cols(), d = y.cols();
  inputs = std::make_shared<InputMap>(
      InputMap{first_integers(p), {}, {}, {}, Vector::Zero(p), {}, Vector::Ones(p)});
  outputs = {{"none", {}, {}}, {Vector::Zero(d), Vector::Ones(d)}};
}

IndexVector other_rows(Index count, const IndexVector& left_out) {
  Flags is_kept = Flags::Constant(count, true);
  for (const Index row : left_out) is_kept[row] = false;
  return where(is_kept);
}

}  // namespace mlpselect
