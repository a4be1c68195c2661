#include "core/solvers/weight_set.hpp"

#include <optional>

namespace mlpselect {
namespace {

template <class Weights>
auto input_weights(const Network& network, Weights& theta, Index unit) {
  return theta.segment(unit * (network.inputs() + 1), network.inputs());
}

// normal . step >= least. For a unit's norm this is the plane that touches the forbidden ball on
// the side of the current weights, so all that it allows is in the set.
struct Constraint {
  Vector normal;
  double least;
  Vector response = {};  // inverse(A) normal
};

std::optional<Constraint> most_violated(const WeightSet& set, const Network& network,
                                        const Vector& theta, const Vector& end) {
  Index weight = 0, short_unit = -1;
  double most = end.cwiseAbs().maxCoeff(&weight) - set.bound;
  for (Index unit = 0; unit < network.layers().front().units; ++unit) {
    const auto now = input_weights(network, theta, unit);
    const double crossed = set.eta - now.dot(input_weights(network, end, unit)) / now.norm();
    if (crossed > most) most = crossed, short_unit = unit;
  }
  if (!(most > 1e-8 * set.eta)) return std::nullopt;

  Vector normal = Vector::Zero(theta.size());
  if (short_unit < 0) {
    normal[weight] = end[weight] > 0 ? -1 : 1;
  } else {
    input_weights(network, normal, short_unit) =
        input_weights(network, theta, short_unit).normalized();
  }
  return Constraint{normal, (short_unit < 0 ? -set.bound : set.eta) - normal.dot(theta)};
}

// With these, free_step + sum(multiplier_i response_i) meets each active constraint exactly.
// A constraint whose multiplier is negative does not bind, and is let go.
std::optional<Vector> lagrange_multipliers(std::vector<Constraint>& active,
                                           const Vector& free_step) {
  while (!active.empty()) {
    const Index count = static_cast<Index>(active.size());
    Matrix coupling = padded_square(count);
    Vector multipliers(count);
    for (Index i = 0; i < count; ++i) {
      multipliers[i] = active[i].least - active[i].normal.dot(free_step);
      for (Index j = 0; j <= i; ++j) coupling(i, j) = active[i].normal.dot(active[j].response);
    }
    Cholesky factor(count);
    if (!factor.factorise(coupling, Vector::Zero(count))) break;
    factor.solve(multipliers);
    Index weakest = 0;
    if (multipliers.minCoeff(&weakest) >= 0) return multipliers;
    active.erase(active.begin() + weakest);
  }
  return std::nullopt;
}

}  // namespace

void WeightSet::project(const Network& network, Vector& theta) const {
  theta = theta.cwiseMax(-bound).cwiseMin(bound);
  for (Index unit = 0; unit < network.layers().front().units; ++unit) {
    auto weights = input_weights(network, theta, unit);
    if (weights.norm() == 0) weights[0] = eta;
    // A hair too far, so that rounding cannot leave the norm below eta.
    if (weights.norm() < eta) weights *= eta / weights.norm() * (1 + 1e-14);
  }
}

// An active-set method. Should it stop early, projecting the step's end still keeps it in the set.
double WeightSet::confine(const Network& network, const Vector& theta, const Curvature& a,
                          Vector& step) const {
  const Vector free_step = step;
  std::vector<Constraint> active;
  double work = 0;
  for (Index round = 0; round < 2 * step.size(); ++round) {
    auto violated = most_violated(*this, network, theta, theta + step);
    if (!violated) break;
    a.solve(violated->response = violated->normal);
    active.push_back(std::move(*violated));
    const auto multipliers = lagrange_multipliers(active, free_step);
    if (!multipliers) break;
    step = free_step;
    work = 0;
    for (Index i = 0; i < multipliers->size(); ++i) {
      step += (*multipliers)[i] * active[i].response;
      work += (*multipliers)[i] * active[i].least;
    }
  }
  return work;
}

}  // namespace mlpselect
