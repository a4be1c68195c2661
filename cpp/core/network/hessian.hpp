#pragma once

#include "core/network/noise_response.hpp"

namespace mlpselect {

// What turns the normal matrix into the Hessian of the misfit: the network's own curvature, that
// of Student's loss, and the response of an estimated noise covariance. The lower triangle, in the
// layout of padded_square().
Matrix second_order_terms(Objective& objective, const Point& point, const NoiseResponse& response);

}  // namespace mlpselect
