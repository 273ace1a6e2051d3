// A linear model's part of the model file.
#include <algorithm>
#include <cmath>

#include "model/file_parts.h"

namespace isoboost {

Json write_linear(const LinearModel& linear) {
  return json_object("boosted_rounds", int64_t{linear.rounds}, "weights", linear.weights);
}

LinearModel read_linear(const JsonField& record, const Model& model) {
  const JsonField field = record.at("weights");
  LinearModel linear = {field.floats()};
  const int64_t wanted = model.is_fitted() ? (model.features + int64_t{1}) * model.outputs() : 0;
  if (std::ssize(linear.weights) != wanted) {
    field.refuse("has ", linear.weights.size(), " entries, but needs ", wanted);
  }
  if (!std::ranges::all_of(linear.weights, [](float x) { return std::isfinite(x); })) {
    field.refuse("must hold finite numbers");
  }
  if (const auto rounds = record.find("boosted_rounds")) {
    constexpr int32_t kMostRounds = 1 << 30;  // which leaves room to count more
    if (rounds->integer() < 0 || rounds->integer() > kMostRounds) {
      rounds->refuse("is ", rounds->integer(), ", but must be from 0 to ", kMostRounds);
    }
    linear.rounds = static_cast<int32_t>(rounds->integer());
  }
  return linear;
}

}  // namespace isoboost
