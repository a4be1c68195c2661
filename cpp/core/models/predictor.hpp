// What a fitted model says of encoded rows without gaps, in standardised outputs. A row's results
// do not depend on the rows beside it.
#pragma once

#include "core/models/member.hpp"

namespace mlpselect {

// A member's predictive distribution: a Student t around its mean, or with infinite `freedom` a
// Gaussian. Its scale matrix is `inflation` times the noise's, and may add the function's
// covariance.
struct Law {
  double noise_freedom = kInfinity;
  double freedom = kInfinity;
  double inflation = 1;
  bool adds_uncertainty = true;
  // In noise deviations: how far from the others a member can be and still pull the mean in full.
  double reach = kInfinity;

  // The noise's covariance over its scale matrix.
  double variance_factor() const { return 1 / (1 - 2 / noise_freedom); }
};

struct Question {
  bool moments = false;        // otherwise the mean, and no covariances
  Matrix observed = {};        // if it has rows: the values whose log densities are wanted
  Matrix added_function = {};  // if it has rows: more covariance, for those densities
};

struct Forecast : Moments {  // the function's covariance includes the members' disagreement
  Vector log_density;
};

class Predictor {
 public:
  virtual ~Predictor() = default;

  // From a record of `input_maps`, and either a `law` and `members` or a `recipe` and `parts`.
  static std::shared_ptr<const Predictor> from(const Record& record);
  Record record() const;

  // These two take the rows in blocks, on the team's threads.
  Forecast forecast(const NewRows& x, const Question& question) const;
  // Of the mean, for each output: rows x encoded columns.
  std::vector<Matrix> slopes(const NewRows& x) const;
  // For each output: rows x count. A draw takes one function for all rows, then each row's noise.
  virtual std::vector<Matrix> draws(const NewRows& x, Index count, bool with_noise,
                                    Random& random) const = 0;

  Index outputs() const { return typical_noise.rows(); }
  Law law;
  Matrix typical_noise;  // its scale matrix
  // Whether any part was fitted under it. A blend's own law says only how sure it is.
  bool has_student_noise = false;

  virtual Forecast forecast_block(const NewRows& x, const Question& question) const = 0;
  // Adds to `slopes` its own, each output's times its weight.
  virtual void add_slopes(const NewRows& x, const Vector& weights,
                          std::vector<Matrix>& slopes) const = 0;
  virtual Record describe(std::vector<Inputs>& maps) const = 0;

  Index rows_at_once = 0;

 protected:
  void add_noise(const Matrix& scales, const IndexVector& columns, Random& random,
                 std::vector<Matrix>& draws) const;
};

using Members = std::vector<std::shared_ptr<const Member>>;
using Parts = std::vector<std::shared_ptr<const Predictor>>;

// The members' pseudo-Huber average: their weighted mean while they agree to within the law's
// reach, and nearly their median as they part, so that one wild network cannot drag it away.
std::shared_ptr<const Predictor> mixture_of(Members members, Vector shares, Law law);

// A blend's mean is a weighted mean of its parts'. Its variance is a weighted geometric mean of
// theirs, times `scale`, so a part can lend the shape of its noise without its level.
struct Recipe {
  Matrix centre, spread;  // parts x d
  Vector scale;
  double freedom;  // of the Student density

  static Recipe from(const Record& record, Index parts, Index outputs);
  Law law() const;
  Moments pool(const std::vector<Moments>& parts) const;
};

std::shared_ptr<const Predictor> blend_of(Parts parts, Recipe recipe);

// The blend in which each output takes its shares (parts x d) of parts that have one law.
std::shared_ptr<const Predictor> by_output(Parts parts, const Matrix& shares);

}  // namespace mlpselect
