// Microcanonical Langevin Monte Carlo (Robnik, De Luca, Silverstein and Seljak, 2023).
// The particle moves at constant speed, and the gradient only turns it. No step is tested for
// acceptance: the bias is governed by the energy error, which the caller keeps small.
#pragma once

#include <array>

#include "core/base/random.hpp"
#include "core/models/sampled/kernels.hpp"

namespace mlpselect::sampled {

class Density {
 public:
  virtual ~Density() = default;
  // The log density up to a constant.
  virtual double evaluate(const Floats& theta, Floats& gradient) = 0;
};

class Sampler {
 public:
  struct State {
    Floats theta, velocity, gradient;
    double log_density;
  };

  // The velocity forgets its direction over `memory` steps.
  Sampler(Density& density, const Floats& start, double memory, Random& random);

  const State& state() const { return now_; }
  // For when the density has changed.
  void evaluate() { now_.log_density = density_.evaluate(now_.theta, now_.gradient); }

  // Moves by `length` in theta / scales, and returns the error in the energy.
  double step(double length, const Floats& scales);
  // Takes the last step back, and turns round.
  void undo();

 private:
  // Returns the gain in kinetic energy.
  double kick(double length, const Floats& scales);
  void jostle(float size);

  Density& density_;
  State now_, before_;
  float jostle_;
  Floats force_, noise_;
  std::array<std::uint32_t, 32> streams_;
};

}  // namespace mlpselect::sampled
