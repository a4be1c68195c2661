// F(theta) = the noise model's misfit + sum(decay_j theta_j^2) / 2, and its gradient.
#pragma once

#include <memory>
#include <optional>

#include "core/network/gaps.hpp"
#include "core/network/network.hpp"
#include "core/network/noise.hpp"

namespace mlpselect {

// What is to be fitted. Threads share it and never change it.
struct Problem {
  Network network;
  std::shared_ptr<const Table> table;
  NoiseLaw noise;
  double decay;
  double tolerance;  // a fit has converged once a step lowers F by less than this
};

// Weights, with everything that evaluating them leaves behind for the derivatives.
struct Point {
  explicit Point(const Problem& problem);

  Vector theta;
  double value = 0;
  Columns unit_values;
  Columns residuals;  // prediction - observation, on held-out rows too
  Noise noise;
};

// One thread's working copy of a problem.
class Objective {
 public:
  explicit Objective(const Problem& problem);

  const Problem& problem() const { return problem_; }
  const Network& network() const { return problem_.network; }
  const Table& table() const { return *problem_.table; }
  const Columns& row_weights() const { return row_weights_; }
  double total_weight() const { return total_weight_; }

  // From now on, all rows count except these.
  void hold_out(const Index* rows, Index count);

  // Fills in the rest of `point` from its theta, and returns F. An evaluated point `nearby`
  // shortens the work under Student noise.
  double evaluate(Point& point, const Point* nearby = nullptr) const {
    return evaluate_from(0, point, nearby);
  }
  // The same for an evaluated point of which only the last layer has moved since.
  double evaluate_outputs(Point& point, const Point* nearby) const {
    return evaluate_from(network().layers().size() - 1, point, nearby);
  }

  // What each row counts for in the gradient and the normal matrix at an evaluated point.
  const Columns& row_weights_at(const Point& point) const {
    return noise.is_student() ? point.noise.student_counts() : row_weights_;
  }

  // Null for a complete table. Gaps need a known covariance, and are at the last one evaluated.
  const Gaps* gaps() const { return gaps_ ? &*gaps_ : nullptr; }

  // The deltas of scale[row] * whitened output o, on block b.
  void whitened_deltas(const Point& point, Index b, Index o, const double* scale, Out deltas) const;

  void gradient(const Point& point, Vector& gradient);

  // The sum over rows of J' mix e, with J the Jacobian at `point` and e a row of `errors`.
  void pull_back(const Point& point, const Columns& errors, const Matrix& mix, Vector& result);

  NoiseLaw noise;
  Vector decay;  // one for each weight

 private:
  double evaluate_from(std::size_t layer, Point& point, const Point* nearby) const;

  const Problem& problem_;
  Columns row_weights_;
  double full_weight_ = 0;
  double total_weight_ = 0;
  std::vector<Index> held_out_;
  Matrix deltas_;
  mutable std::optional<Gaps> gaps_;
};

}  // namespace mlpselect
