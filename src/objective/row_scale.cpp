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
  const double least = scale.min_child_weight(params);
  // A search over large values of min_child_weight may well find some that allow no split.
  if (scale.row_size >= 1 || (scale.hessian_unit == 1 && least > 1)) return;
  const Scratch::Frame frame(rows.scratch);
  double most = 0;
  for (int32_t k = 0; k < rows.scored.outputs && most < 2 * least; ++k) {
    const Gradient* own = gradients + k * rows.scored.rows;
    most = std::max(most, plain_sum(rows, gradient_part(rows, own, &Gradient::h)));
  }
  // Rows of size 1 would not split either if they are few, or if their labels are all alike.
  if (most >= 2 * least || most / scale.row_size < 2.0 * params.min_child_weight) return;
  throw InvalidArgument("weight or label is so small that the hessians of all rows add up to ",
                        most, ", but a split needs twice min_child_weight, which is ", least,
                        ". Scale up weight, or lower min_child_weight and lambda");
}

}  // namespace isoboost
