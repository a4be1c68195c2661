// Starting points for a fit, on standardised data.
#pragma once

#include "core/base/random.hpp"
#include "core/network/network.hpp"

namespace mlpselect {

Vector random_weights(const Network& network, Random& random);

// Draws one hidden unit's incoming weights anew, and nearly silences its outgoing ones.
void redraw_unit(const Network& network, Vector& theta, Random& random);

// The weights of a smaller network of the same depth, with new units that are nearly silent.
Vector grown_weights(const Network& network, const Network& smaller, const Vector& theta,
                     Random& random);

// A noise covariance that is small along one random direction. A fit under it spends its units on
// that mix of the outputs, where plain starts nearly all spend them on the same one.
Matrix leaning_covariance(Index outputs, Random& random);

}  // namespace mlpselect
