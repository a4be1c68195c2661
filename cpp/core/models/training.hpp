// A table, and the rows of it that one fit learns from.
#pragma once

#include <mutex>
#include <unordered_map>

#include "core/models/member.hpp"

namespace mlpselect {

struct Training;

// Values that were costly to make, each under a key that says all that went into it.
template <class Value>
class Cache {
 public:
  // `make` gives the value and its size in cells.
  template <class Make>
  Value get(const std::string& key, const Make& make) {
    std::unique_lock lock(mutex_);
    if (const auto known = values_.find(key); known != values_.end()) return known->second;
    lock.unlock();
    auto [value, cells] = make();
    lock.lock();
    cells_ += cells + key.size() / sizeof(double);
    if (cells_ <= kMostCells) values_.emplace(key, value);
    return value;
  }

 private:
  static constexpr Index kMostCells = 4'000'000;  // 32 MB

  std::mutex mutex_;
  std::unordered_map<std::string, Value> values_;
  Index cells_ = 0;
};

// All rows of a table, in the data's units.
class Dataset {
 public:
  // It has `x`, `y` (NaN in its gaps), `weights` and `samples`. Where inputs were filled in,
  // `gaps` lists each row's columns, and `completions` has draws of each such cell.
  explicit Dataset(const Record& record);

  // All rows but those, as the view treats them. Candidates with the same view share them.
  std::shared_ptr<const Training> without(const IndexVector& left_out, const Record& view) const;

  RowMatrix x;
  Matrix y;
  Vector weights;
  IndexVector samples;
  RowLists gaps;
  Matrix completions;

 private:
  friend Training;
  mutable Cache<Matrix> directions_;  // principal ones, which all numbers of components share
  mutable Cache<std::shared_ptr<const Training>> trainings_;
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
