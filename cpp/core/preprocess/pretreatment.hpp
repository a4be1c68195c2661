// Steps along each row of a table of spectra.
#pragma once

#include "core/base/record.hpp"

namespace mlpselect {

class Pretreatment {
 public:
  Pretreatment() = default;
  // Each step has its kind ("snv", "msc", "detrend" or "savgol"), the `first` and the `count` of
  // the columns that it acts on, and for the last two a `table`: an orthonormal basis of the
  // trends, or a column of taps for each place in the filter's window.
  Pretreatment(const Record& steps, Index columns, Vector reference = {});

  bool is_empty() const { return steps_.empty(); }
  // The spectrum that MSC corrects to, or nothing.
  const Vector& reference() const { return reference_; }
  // Takes for the reference the mean of these rows as they reach MSC.
  void learn_reference(Matrix x);

  void apply(Matrix& x) const;
  // Turns slopes by the results into slopes by x.
  void pull_back(const Matrix& x, std::vector<Matrix>& slopes) const;
  // For each column: the deviation below which a result of x is rounding. A step can cancel all
  // that varied, as a derivative does an offset.
  Vector rounding(const Matrix& x) const;

 private:
  struct Step {
    std::string kind;
    Index first, count;
    Matrix table;
  };
  Matrix after(const Step& step, const Matrix& spectra) const;
  Matrix before(const Step& step, const Matrix& spectra, const Matrix& slopes) const;
  // Its product with a centred row is that row's gain under MSC.
  Vector gauge(const Step& step) const;

  std::vector<Step> steps_;
  Vector reference_;
};

}  // namespace mlpselect
