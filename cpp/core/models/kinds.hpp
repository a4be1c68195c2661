// The one list of the kinds of model. Each has a folder here, and a line or two in kinds.cpp.
#pragma once

#include "core/models/predictor.hpp"
#include "core/models/training.hpp"

namespace mlpselect {

// One fit to make. The candidate's `settings` are its kind's to read.
struct Request {
  std::shared_ptr<const Training> shared;
  const Record& view;
  const Record& settings;
  std::uint64_t seed;
  Index fold;  // its place among the job's folds, or kAllRows
  const Training& training = *shared;

  static constexpr Index kAllRows = -1;
  bool is_fold() const { return fold != kAllRows; }
};

struct Fit {
  std::shared_ptr<const Predictor> predictor;
  double unconverged_share = 0;
  Record details = {};  // what else its kind has to tell, also from a fold
};

// Any of these may throw a Refusal.
struct Kind {
  Fit (*fit)(const Request&);
  // If it has this, it is handed many requests at once instead.
  std::vector<Fit> (*fit_together)(const std::vector<const Request*>&) = nullptr;
};

const Kind& kind_named(const std::string& name);

using MemberReader = std::shared_ptr<const Member>(const Record& record, Inputs inputs);
MemberReader read_member;

}  // namespace mlpselect
