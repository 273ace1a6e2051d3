// The objectives' estimates of base_score. docs/algorithms.md has the definitions.
#pragma once

#include "objective/objective.h"

namespace isoboost {

InterceptFunction mean_intercept, probability_intercept, raw_logit_intercept, class_intercepts;
InterceptFunction squared_log_intercept, pseudo_huber_intercept, absolute_intercept;
InterceptFunction quantile_intercepts, expectile_intercepts, hinge_intercept;
InterceptFunction normal_intercepts, cox_intercept, aft_intercept;
InterceptFunction zero_intercept;

}  // namespace isoboost
