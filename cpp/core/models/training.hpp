// A table, and the rows of it that one fit learns from.
#pragma once

#include <map>
#include <mutex>

#include "core/models/member.hpp"

namespace mlpselect {

// All rows of a table, in the data's units.
class Dataset {
 public:
  // It has `x`, `y` (NaN in its gaps), `weights` and `samples`. Where inputs were filled in,
  // `gaps` lists each row's columns, and `completions` has draws of each such cell.
  explicit Dataset(const Record& record);

  // Principal directions are kept under a key that names the rows and their pretreatment.
  Matrix directions(const std::string& key, const std::function<Matrix()>& find) const;

  RowMatrix x;
  Matrix y;
  Vector weights;
  IndexVector samples;
  RowLists gaps;
  Matrix completions;

 private:
  mutable std::mutex mutex_;
  mutable std::map<std::string, Matrix> directions_;
  mutable Index cells_kept_ = 0;
};

RowLists row_lists(const Record& record, Index below);

// From some rows `y` of the table.
OutputMap fit_output_map(const Dataset& data, const Record& kinds, const Matrix& y);

// All scaling and preprocessing is learnt from these rows alone.
struct Training {
  // `view` says what is done to the inputs, and which `transform` the outputs get.
  Training(const Dataset& data, const Record& view, IndexVector rows);
  // Of rows that are standardised already.
  Training(Matrix x, Matrix y, Vector weights);

  const Dataset* data = nullptr;
  IndexVector rows;
  Inputs inputs;
  OutputMap outputs;
  Matrix x, y;     // standardised
  Vector weights;  // with mean 1
};

// All rows but these.
IndexVector other_rows(Index count, const IndexVector& left_out);

}  // namespace mlpselect
