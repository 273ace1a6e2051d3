// The metrics that are functions of the rows rather than formulas over a ranking. docs/metrics.md
// has the definitions.
#pragma once

#include <optional>
#include <vector>

#include "matrix/scored_matrix.h"
#include "metric/label_cache.h"
#include "objective/loss_params.h"

namespace isoboost::row_metrics {

// What the metrics of one evaluation share.
struct Evaluation {
  const ScoredMatrix& rows;
  Link link;
  const Params& params;
  LabelCache& labels;
  std::optional<double> weight;
  const float* predictions = nullptr;  // output-major
};

// The number after the '@' in a metric's name, if there is one.
using Argument = std::optional<float>;

// The total weight of the rows or, with a warning, NaN if that is 0.
double weight_of(Evaluation& evaluation);

// The rows with predictions in place of margins, and probabilities in place of log odds.
ScoredMatrix probabilities(Evaluation& evaluation);

// Divides a weighted sum over the rows and `columns` outputs by their total weight.
double mean_of(Evaluation& evaluation, double sum, int32_t columns = 1);

// The weighted mean of a term over the rows and outputs. `parameters` has one entry for all
// outputs, or one for each.
double mean_term(Evaluation& evaluation, Term term, const std::vector<float>& parameters);

template <Term kTerm>
double plain_mean(Evaluation& evaluation, Argument /*argument*/) {
  return mean_term(evaluation, kTerm, {0});
}

template <Term kTerm>
double root_mean(Evaluation& evaluation, Argument /*argument*/) {
  return std::sqrt(mean_term(evaluation, kTerm, {0}));
}

template <Term kTerm>
double class_mean(Evaluation& evaluation, Argument /*argument*/) {
  return mean_of(evaluation, weighted_sum(evaluation.rows, kTerm));
}

template <Term kTerm>
double mean_over_bounds(Evaluation& evaluation, Argument /*argument*/) {
  const RowTerms terms = {.term = kTerm,
                          .scored = with_bounds(evaluation.rows).scored,
                          .parameter = aft_scale(evaluation.params),
                          .distribution = evaluation.params.aft_loss_distribution};
  return mean_of(evaluation, weighted_sum(evaluation.rows, terms));
}

double error_rate(Evaluation& evaluation, Argument threshold);
double pseudo_huber(Evaluation& evaluation, Argument argument);
double tweedie(Evaluation& evaluation, Argument power);
double quantile(Evaluation& evaluation, Argument argument);
double expectile(Evaluation& evaluation, Argument argument);
double normal(Evaluation& evaluation, Argument argument);
double cox(Evaluation& evaluation, Argument argument);
double ams(Evaluation& evaluation, Argument share);

}  // namespace isoboost::row_metrics
