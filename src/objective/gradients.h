// Gradients of the objectives that need no queries, and those that a caller supplies.
#pragma once

#include "objective/objective.h"

namespace isoboost {

GradientFunction squared_gradients, logistic_gradients, softmax_gradients;
GradientFunction squared_log_gradients, squared_log1p_gradients, pseudo_huber_gradients,
    absolute_gradients;
GradientFunction quantile_gradients, expectile_gradients, hinge_gradients;
GradientFunction poisson_gradients, gamma_gradients, tweedie_gradients, normal_gradients;
GradientFunction cox_gradients, aft_gradients;
// See LeafMethod.
GradientFunction odds_counts, softmax_counts, poisson_counts, gamma_counts, tweedie_counts;

// Some losses' hessians shrink as the labels' unit does, until lambda and min_child_weight allow no
// tree. A typical hessian below this counts as such.
constexpr double kLeastTypicalHessian = 1.0 / 16;

// Copies the g or the h of one output's gradients to the open frame of the rows' scratch.
const float* gradient_part(const ScoredMatrix& rows, const Gradient* gradients,
                           float Gradient::*part);

// Of the labels.
struct Moments {
  float mean;
  double variance;
  double least_variance;  // added to squared residuals, so that a perfect fit has a finite optimum
};

Moments label_moments(const ScoredMatrix& rows);

// Each is rows by outputs, or those values as one column. They may be on any device.
struct GivenGradients {
  ArrayView grad;
  ArrayView hess;
};

// The same with a row for each row and a column for each output. Throws if they do not fit.
GivenGradients shaped(const GivenGradients& given, const ScoredRows& scored);

// Checks and copies them, and is done with the caller's memory on return.
void read_gradients(const GivenGradients& given, const ScoredMatrix& rows, int threads,
                    Gradient* out);

}  // namespace isoboost
