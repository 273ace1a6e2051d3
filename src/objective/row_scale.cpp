#include "objective/row_scale.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "objective/gradients.h"

namespace isoboost {
namespace {

double in_unit(const Params& params, std::string_view name, double value, double unit) {
  return find_value(params.given, name) ? value : value * unit;
}

double count_weighted_rows(const ScoredMatrix& rows) {
  RowTerms terms = plain_terms(rows.scored.weights, rows.scored.rows);
  terms.term = rows.scored.weights ? Term::kIsPositive : Term::kOne;
  return weighted_sum(rows, terms);
}

// The logistic, Poisson and Tweedie hessians shrink with the labels. Zeros are left out, since
// rare events are not a matter of units.
double label_part(const Objective& objective, const ScoredMatrix& rows, const Params& params) {
  if (objective.labels != LabelKind::kProbability && objective.labels != LabelKind::kNotNegative) {
    return 1;
  }
  double least = 1;
  for (int32_t k = 0; k < rows.scored.outputs; ++k) {
    const double positives = weighted_sum(rows.column(k), Term::kIsPositive);
    if (positives == 0) continue;
    least = std::min(least, weighted_sum(rows.column(k), Term::kLabel) / positives);
  }
  if (objective.gradients == tweedie_gradients) {
    least = math::exp((2.0 - params.tweedie_variance_power) * math::log(least));
  }
  return least < kLeastTypicalHessian ? least : 1;
}

}  // namespace

double RowScale::lambda(const Params& params) const {
  constexpr float kForestDefault = 1e-5f;  // which XGBRFRegressor and XGBRFClassifier pass
  if (params.lambda == kForestDefault && refits_leaves(params, 0)) {
    return params.lambda * hessian_unit;
  }
  return in_unit(params, "lambda", params.lambda, hessian_unit);
}

double RowScale::min_child_weight(const Params& params) const {
  return in_unit(params, "min_child_weight", params.min_child_weight, hessian_unit);
}

RowScale find_row_scale(const ScoredMatrix& rows, const Params& params, bool own_gradients) {
  const Objective& objective = find_objective(params.objective);
  if (objective.task == Task::kRanking) return {};  // which divides weights by their mean
  const double labels = own_gradients ? label_part(objective, rows, params) : 1;
  if (labels == 1 && !rows.shards.all_reduce_max(rows.scored.weights != nullptr)) return {};
  const double count = count_weighted_rows(rows);
  if (count == 0) return {};
  const double mean_weight = total_weight(rows) / count, size = mean_weight * labels;
  // Above this, trees have room enough, and a weight keeps its meaning as a number of rows.
  if (size >= 1 || size * count >= 2 * std::sqrt(count)) return {.row_size = size};
  return {size, size, std::min(mean_weight, 1.0)};
}

void require_room_to_split(const ScoredMatrix& rows, const Params& params, const RowScale& scale,
                           const Gradient* gradients) {
  // A search over large values of min_child_weight may well find some that allow no split.
  if (scale.row_size >= 1 || (scale.hessian_unit == 1 && params.min_child_weight > 1)) return;
  // A leaf with a small share of lambda for its hessian is shrunk to next to nothing.
  const double needed = std::max(2 * scale.min_child_weight(params),
                                 scale.hessian_unit < 1 ? scale.lambda(params) / 16 : 0);
  const Scratch::Frame frame(rows.scratch);
  double most = 0;
  for (int32_t k = 0; k < rows.scored.outputs && most < needed; ++k) {
    const Gradient* own = gradients + k * rows.scored.rows;
    most = std::max(most, plain_sum(rows, gradient_part(rows, own, &Gradient::h)));
  }
  // Rows of size 1 would not split either if they are few, or if their labels are all alike.
  const double needed_at_size_1 = std::max(2.0 * params.min_child_weight, params.lambda / 16.0);
  if (most >= needed || most / scale.row_size < needed_at_size_1) return;
  throw InvalidArgument("weight or label is so small that the hessians of all rows add up to ",
                        most, ", which leaves no tree room to learn under a min_child_weight of ",
                        scale.min_child_weight(params), " and a lambda of ", scale.lambda(params),
                        ". Scale up weight, or lower min_child_weight and lambda");
}

}  // namespace isoboost
