// What a mixture asks of each of its fitted functions. A member reads standardised inputs z, and
// gives d standardised outputs.
#pragma once

#include <memory>

#include "core/base/random.hpp"
#include "core/models/noise.hpp"
#include "core/preprocess/input_map.hpp"

namespace mlpselect {

using Inputs = std::shared_ptr<const InputMap>;

struct Moments {
  Matrix mean;      // rows x d
  Matrix function;  // the posterior covariance of the mean, flattened: rows x d d
  Matrix noise;     // its scale matrix likewise, or a single row if all rows share one
};

class Member {
 public:
  Member(Inputs inputs, Matrix covariance)
      : inputs(std::move(inputs)), covariance(std::move(covariance)) {}
  virtual ~Member() = default;

  virtual Matrix means(const Matrix& z) const = 0;
  virtual Moments moments(const Matrix& z) const = 0;
  // For each output, the means' derivatives: rows x inputs.
  virtual std::vector<Matrix> slopes(const Matrix& z) const = 0;
  // For each output, draws of the function less its mean, each joint over the rows: rows x count.
  virtual std::vector<Matrix> deviations(const Matrix& z, Index count, Random& random) const = 0;
  // Its `kind` and its stored fields, from which that kind's reader builds it again.
  virtual Record record() const = 0;

  virtual bool has_varying_noise() const { return false; }
  // How many rows repay the setting up of `moments`. By default, all their values stay in cache.
  virtual Index rows_at_once() const { return 8 * kPanel; }

  Index outputs() const { return covariance.rows(); }
  const Inputs inputs;
  const Matrix covariance;  // of a typical row's noise; under Student noise, its scale matrix

 protected:
  // From each output's variance, for functions whose errors are correlated as the noise is.
  Moments correlated(Matrix mean, const Matrix& variances) const;
  // For each output, rows x count standard normal numbers with the noise's correlations.
  std::vector<Matrix> correlated_normals(Index rows, Index count, Random& random) const;

  // The posterior of one output's Gaussian process.
  struct Process {
    std::function<Matrix(const Matrix&, const Matrix&)> covariance;
    std::function<Vector(const Matrix&)> variance;
  };
  std::vector<Matrix> joint_deviations(const std::function<Process(Index output)>& process,
                                       const Matrix& z, Index count, Random& random) const;
};

// The covariance in a member's record.
Matrix covariance_in(const Record& record);

// Equal rows get equal numbers, counted from 0 in order of appearance. NaN equals itself.
IndexVector number_rows(const Matrix& x);
// The first row with each of those numbers.
IndexVector first_of_each(const IndexVector& numbers);

}  // namespace mlpselect
