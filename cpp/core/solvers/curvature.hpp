// The linear algebra of a damped step: A = normal matrix + diag(decay) + damping I.
#pragma once

#include "core/kernels/cholesky.hpp"
#include "core/model/normal_matrix.hpp"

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
};

// A itself, with a row and a column for each weight.
class WeightSpace : public Curvature {
 public:
  explicit WeightSpace(const Problem& problem)
      : normal_(problem), system_(problem.network.weight_count()) {}

  double build(const Objective& objective, const Point& point) override {
    return normal_.build(objective, point).diagonal().maxCoeff();
  }
  bool factorise(const Vector& decay, double damping) override {
    return system_.factorise(normal_.matrix(), decay, damping);
  }
  void solve(Vector& x) const override { system_.solve(x); }

  const Matrix& normal_matrix() const { return normal_.matrix(); }
  const Cholesky& system() const { return system_; }

 private:
  NormalMatrix normal_;
  Cholesky system_;
};

}  // namespace mlpselect
