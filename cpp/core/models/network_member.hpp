// One fitted network, and what the kinds that fit networks share.
#pragma once

#include "core/models/kinds.hpp"
#include "core/solvers/modes.hpp"

namespace mlpselect {

// Its uncertainty is that of the network linearised at the mode (the Laplace approximation).
class NetworkMember final : public Member {
 public:
  NetworkMember(Inputs inputs, Network network, Mode mode);

  Matrix means(const Matrix& z) const override;
  Moments moments(const Matrix& z) const override;
  std::vector<Matrix> slopes(const Matrix& z) const override;
  std::vector<Matrix> deviations(const Matrix& z, Index count, Random& random) const override;
  Record record() const override;

  // The values of the first hidden layer's units, if there is one: rows x units.
  Matrix first_units(const Matrix& z) const;

  const Network network;
  const Mode mode;

 private:
  bool has_triangular_factor_;
};

MemberReader read_network;

// Of the record's `hidden` widths and its `activation`.
Network network_of(const Record& record, Index inputs, Index outputs);

// Of standardised rows, with the `decay`, `tolerance` and `noise_freedom` of the settings.
Problem problem_of(const Record& settings, const Matrix& x, const Matrix& y, const Vector& weights);

// On a long table, the same on a random part of it, where the starts do most of their work.
std::optional<Problem> screening_of(const Problem& problem, Index rows_per_weight,
                                    std::uint64_t seed);

// The weights' covariance at a mode whose `precisions` are set.
WeightCovariance posterior_at(const Problem& problem, const Mode& mode);

// Draws of the weights less their mode: weights x count.
Matrix draw_weights(const WeightCovariance& posterior, Index count, Random& random);

}  // namespace mlpselect
