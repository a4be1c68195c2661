// From a table's encoded inputs to the standardised values that a model reads.
#pragma once

#include <functional>

#include "core/preprocess/pretreatment.hpp"
#include "core/preprocess/scaling.hpp"

namespace mlpselect {

using NewRows = Eigen::Ref<const RowMatrix>;

// z = (pretreatment(warp(x[:, columns])) - centre) directions / scale.
struct InputMap {
  IndexVector columns;
  Record steps;  // as the pretreatment was given
  Pretreatment pretreatment;
  std::optional<Transform> warp;
  Vector centre;
  std::optional<Matrix> directions;  // none: the columns themselves
  Vector scale;

  static InputMap from(const Record& record);
  Record record() const;
  Index width() const { return scale.size(); }
  Matrix operator()(const NewRows& x) const;
  // Adds to each output's slopes by x those that come through its slopes by z.
  void add_slopes(const NewRows& x, std::vector<Matrix> by_z, std::vector<Matrix>& by_x) const;
};

// Some rows as a candidate's view shows them before any reduction. The view has the `columns`, the
// `steps`, whether to `unskew`, and for each column whether it `is_kept` and `is_beside` a
// spectrum.
struct Pretreated {
  Pretreated(const Record& view, const RowMatrix& x, const IndexVector& rows);

  InputMap map;   // of all the view's columns, with a scale of 1 for those that are not seen
  Matrix z;       // zero in those columns
  Flags is_seen;  // kept, and not constant
  Flags is_beside;
};

// Principal directions cost most, so the caller may keep them: it is given how many are wanted, and
// a way to find them.
using FindDirections = std::function<Matrix(Index count, const std::function<Matrix()>&)>;

// Leaves out what is not seen, and takes the view's `components` by its `reduction`, of columns
// that are `scaled` or not. `y` is standardised. Inputs beside a spectrum stay out of its
// components.
InputMap reduced(const Pretreated& rows, const Record& view, const Matrix& y,
                 const FindDirections& find);

}  // namespace mlpselect
