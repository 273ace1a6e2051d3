// Finds the parameters of losses that are set, but that nothing reads.
#pragma once

#include "params/params.h"

namespace isoboost {

// With `custom_gradients`, the named objective reads none of them.
void warn_of_unused_params(const Params& params, bool custom_gradients);

}  // namespace isoboost
