// Parameters that a loss and its metric share. The table of parameters checks only closed ranges,
// so each of these throws at the open end of its range.
#pragma once

#include "params/values.h"

namespace isoboost {

float huber_slope(const Params& params);
float tweedie_power(const Params& params);
float aft_scale(const Params& params);

}  // namespace isoboost
