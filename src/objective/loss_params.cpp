#include "objective/loss_params.h"

#include "base/error.h"

namespace isoboost {

float huber_slope(const Params& params) {
  if (params.huber_slope == 0) throw InvalidArgument("huber_slope is 0, but it must be above 0");
  return params.huber_slope;
}

float tweedie_power(const Params& params) {
  if (params.tweedie_variance_power == 2) {
    throw InvalidArgument("tweedie_variance_power is 2, but it must be below 2; use 'reg:gamma'");
  }
  return params.tweedie_variance_power;
}

float aft_scale(const Params& params) {
  if (params.aft_loss_distribution_scale == 0) {
    throw InvalidArgument("aft_loss_distribution_scale is 0, but it must be above 0");
  }
  return params.aft_loss_distribution_scale;
}

}  // namespace isoboost
