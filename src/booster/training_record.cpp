#include "booster/training_record.h"

#include <algorithm>
#include <numbers>

#include "base/error.h"
#include "base/text.h"
#include "kernels/objective/links.h"
#include "objective/objective.h"

namespace isoboost {
namespace {

// The base_score of output k that stands for a margin of zero.
float neutral_score(Link link, int32_t k) {
  if (link == Link::kCumulativeSoftplus) {
    return static_cast<float>(k) * (std::numbers::ln2_v<float> + kLeastExpectileGap);
  }
  return link == Link::kSigmoid ? 0.5f : link == Link::kExp ? 1 : 0;
}

bool has_offset(const Matrix& matrix, Collective& shards) {
  return shards.all_reduce_max(matrix.field_size(Field::kBaseMargin) > 0);
}

}  // namespace

float recorded_marker(const Model& model) {
  if (model.attributes.empty()) return math::nan();  // which spares one row's prediction a string
  const auto found = model.attributes.find(kMissingAttribute);
  if (found == model.attributes.end()) return math::nan();
  if (const auto marker = parse_float(found->second)) return *marker;
  throw InvalidArgument("the model's attribute ", kMissingAttribute,
                        " is damaged: ", in_quotes(found->second), " is no number");
}

bool record_marker(Model& model, const Matrix& matrix, Collective& shards) {
  for (const float marker : all_gather_values(shards, matrix.schema().reading.missing)) {
    if (math::is_nan(marker)) continue;
    if (marker == recorded_marker(model)) break;
    model.attributes[kMissingAttribute] = format_float(marker);
    return true;
  }
  return false;
}

void record_offset(Model& model, const Matrix& matrix, Collective& shards) {
  model.record.offset = has_offset(matrix, shards);
  if (!model.record.offset) return;
  const Link link = find_objective(model.objective.name).link;
  for (int32_t k = 0; k < model.outputs(); ++k) model.base_score[k] = neutral_score(link, k);
}

bool record_later_offset(Model& model, const Matrix& matrix, Collective& shards) {
  if (model.record.offset || !model.boost_from_average) return false;
  model.record.offset = has_offset(matrix, shards);
  return model.record.offset;
}

void record_zeros(Model& model, const Matrix& matrix, const Cuts& cuts, Collective& shards) {
  Reading all = matrix.schema().reading;
  const ZeroForm own = matrix.rows() > 0 ? all.zeros : ZeroForm::kUnknown;
  all.zeros = static_cast<ZeroForm>(shards.all_reduce_max(static_cast<int64_t>(own)));
  all.missing = recorded_marker(model);
  TrainingRecord& record = model.record;
  record.zeros_absent = all.omits_zeros();
  if (record.zeros_absent) return;
  for (int32_t feature = 0; feature < model.features; ++feature) {
    if (!cuts.has_zero[feature] || model.schema.has_dictionary(feature)) continue;
    record.zeros_present = true;
    if (!cuts.features[feature].has_missing) record.complete_with_zeros.push_back(feature);
  }
}

void record_categories(Model& model) {
  model.record.number_categories =
      std::ranges::any_of(model.schema.categories, has_numbers_unlike_codes);
}

}  // namespace isoboost
