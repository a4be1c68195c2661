// One small network for another model's centre, and a smaller one for its spread.
#pragma once

#include "core/models/kinds.hpp"

namespace mlpselect::compact {

MemberReader read;

}  // namespace mlpselect::compact
