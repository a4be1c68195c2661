// The linear algebra of a damped step: A = normal matrix + diag(decay) + damping I.
#pragma once

#include "core/linalg/cholesky.hpp"
#include "core/linalg/simd.hpp"
#include "core/network/normal_matrix.hpp"

namespace mlpselect {

class Curvature {
 public:
  virtual ~Curvature() = default;

  // Moves to an evaluated point, and returns the normal matrix's largest diagonal entry.
  virtual double build(const Objective& objective, const Point& point) = 0;
  // False if A is not positive definite.
  virtual bool factorise(const Vector& decay, double damping) = 0;
  // x <- inverse(A) x.
  virtual void solve(Vector& x) const = 0;

  // A only steers the steps, so where they end does not depend on its precision. If allowed, it is
  // built and factorised in single precision, until a factor shows that this is too coarse.
  virtual void allow_rounding(bool) {}
  virtual bool will_round() const { return false; }
};

// A itself, with a row and a column for each weight.
class WeightSpace : public Curvature {
 public:
  explicit WeightSpace(const Problem& problem);

  double build(const Objective& objective, const Point& point) override;
  bool factorise(const Vector& decay, double damping) override;
  void solve(Vector& x) const override;

  void allow_rounding(bool is_allowed) override;
  bool will_round() const override { return will_round_; }

  // use(the last factorisation), in whichever precision it has.
  template <class Use>
  auto with_factor(const Use& use) const {
    if (!is_rounded_) return use(*exact_);
    [[maybe_unused]] const simd::FlushedUnderflow flushed;
    return use(*rounded_);
  }

 private:
  const Network& network_;
  NormalMatrix normal_;
  std::optional<Cholesky> exact_;
  std::optional<CholeskyOf<float>> rounded_;
  bool will_round_ = false, is_rounded_ = false;
};

}  // namespace mlpselect
