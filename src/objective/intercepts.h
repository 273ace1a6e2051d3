// The objectives' estimates of base_score. docs/objectives.md has the definitions.
#pragma once

#include "objective/objective.h"

namespace isoboost {

Estimate mean_intercept, probability_intercept, raw_logit_intercept, class_intercepts;
Estimate squared_log_intercept, pseudo_huber_intercept, absolute_intercept;
Estimate quantile_intercepts, expectile_intercepts, hinge_intercept;
Estimate normal_intercepts, cox_intercept, aft_intercept;
Estimate zero_intercept;

}  // namespace isoboost
