#include "core/preprocess/ramps.hpp"

#include <algorithm>

namespace mlpselect {
namespace {

std::vector<double> knots_of(Vector values, Index most) {
  std::sort(values.begin(), values.end());
  std::vector<double> knots;
  std::unique_copy(values.begin(), values.end(), std::back_inserter(knots));
  if (knots.size() == 1) return {knots[0], knots[0] + 1};
  if (static_cast<Index>(knots.size()) <= most + 1) return knots;
  knots.clear();
  for (Index k = 0; k <= most; ++k) knots.push_back(values[k * (values.size() - 1) / most]);
  knots.erase(std::unique(knots.begin(), knots.end()), knots.end());
  return knots;
}

}  // namespace

Ramps::Ramps(const Matrix& x, Index most, Index fewest) {
  std::vector<double> cells;
  for (Index j = 0; j < x.cols() && most >= fewest; ++j) {
    const std::vector<double> knots = knots_of(x.col(j), most);
    if (static_cast<Index>(knots.size()) <= fewest) continue;
    for (std::size_t k = 1; k < knots.size(); ++k)
      cells.insert(cells.end(), {static_cast<double>(j), knots[k - 1], knots[k], 0});
  }
  table_ = RowMatrix::Map(cells.data(), cells.size() / 4, 4);
  table_.col(3) = values(x).colwise().mean();
}

Ramps::Ramps(const Record& record, Index inputs) {
  if (record.is_null()) return;
  table_ = record.matrix(Record::kAny, 4);
  for (Index r = 0; r < count(); ++r) {
    require(table_(r, 0) >= 0 && table_(r, 0) < inputs && width(r) > 0 && table_.row(r).allFinite(),
            "a ramp needs an input and two knots");
  }
}

Record Ramps::record() const { return count() > 0 ? Record(table_) : Record(); }

Matrix Ramps::values(const Matrix& x) const {
  Matrix result(x.rows(), count());
  for (Index r = 0; r < count(); ++r)
    result.col(r) = unclipped(x, r).max(floor(r)).min(ceiling(r)) - table_(r, 3);
  return result;
}

Matrix Ramps::slopes(const Matrix& x) const {
  Matrix result(x.rows(), count());
  for (Index r = 0; r < count(); ++r) {
    const Eigen::ArrayXd own = unclipped(x, r);
    result.col(r) = (own >= floor(r) && own < ceiling(r)).cast<double>() / width(r);
  }
  return result;
}

}  // namespace mlpselect
