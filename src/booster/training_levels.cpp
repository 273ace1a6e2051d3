#include "booster/training_levels.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "base/limits.h"
#include "data/alignment.h"
#include "math/fingerprint.h"
#include "model/levels.h"

namespace isoboost {
namespace {

// Only a column this narrow gets levels. Matrices keep far wider ones, so later rows seldom lack
// their exact values.
constexpr uint32_t kWidestWithLevels = Rounding::kWidestKept / 16;

struct CountedValue {
  ExactValue value;
  int64_t rows;
};

// A row of weight zero is absent, as it is for cuts.
ExactColumn counted_values(const Matrix& matrix, int32_t column) {
  if (column >= matrix.columns()) return {};
  const Features& features = *matrix.features();
  const auto backend = open_backend(features.device(), matrix.threads());
  ExactColumn entries = features.exact().values(*backend, features.source(*backend), column);
  if (const float* weights = matrix.cut_weights(*open_cpu(1))) {
    std::erase_if(entries, [&](const ExactEntry& entry) { return weights[entry.row] == 0; });
  }
  // Cuts take infinity for the nearest float32, and the lowest of those has no rank.
  std::erase_if(entries,
                [](const ExactEntry& entry) { return entry.rounded <= -ValueRule::kLargest; });
  for (ExactEntry& entry : entries) entry.rounded = std::min(entry.rounded, ValueRule::kLargest);
  return entries;
}

// Spares a column of many timestamps its sort. Floats are counted by a hash, so a false answer
// shows that there are more of them than bins, and that none has a bin's share of the rows.
bool may_crowd(const ExactColumn& entries, int32_t max_bin, Collective& shards) {
  constexpr int kBits = 14;
  std::vector<int64_t> counts(1 << kBits);
  for (const ExactEntry& entry : entries) {
    ++counts[math::ordered_key(entry.rounded) * 0x9e3779b1U >> (32 - kBits)];
  }
  shards.all_reduce(counts);
  return std::ssize(counts) - std::ranges::count(counts, 0) <= max_bin ||
         std::ranges::max(counts) * max_bin > std::reduce(counts.begin(), counts.end());
}

// The distinct values of all shards, rising.
std::vector<CountedValue> distinct_values(const ExactColumn& entries, Collective& shards) {
  const auto hash = [](ExactValue value) {
    return fingerprint_term(math::ordered_key(value.rounded), math::bit_cast<uint64_t>(value.rest));
  };
  std::unordered_map<ExactValue, int64_t, decltype(hash)> counts;
  for (const ExactEntry& entry : entries) ++counts[entry.value()];
  std::vector<CountedValue> own;
  own.reserve(counts.size());
  for (const auto& [value, rows] : counts) own.push_back({value, rows});
  std::vector<CountedValue> all = all_gather_joined(shards, own), merged;
  std::ranges::sort(all, {}, &CountedValue::value);
  for (const CountedValue& next : all) {
    if (merged.empty() || merged.back().value != next.value) merged.push_back({next.value, 0});
    merged.back().rows += next.rows;
  }
  return merged;
}

// Whether two values of one float32 differ by more than the rounding errors of float64 arithmetic,
// as 0.1 + 0.2 and 0.3 do not. Large values may be exact integers, whose every digit counts.
bool differ_in_earnest(ExactValue low, ExactValue high) {
  const double size = std::abs(high.rounded);
  return size >= 0x1p24 || high.rest - low.rest > size * 0x1p-44;
}

// Whether cuts would part values that share a float32: all values have bins of their own, or the
// shared float32 has more than a bin's share of the rows.
bool is_crowded(const std::vector<CountedValue>& values, int32_t max_bin) {
  int64_t total = 0, in_float = 0;
  for (const CountedValue& value : values) total += value.rows;
  for (size_t i = 0; i < values.size(); ++i) {
    const bool shares = i > 0 && values[i].value.rounded == values[i - 1].value.rounded;
    in_float = (shares ? in_float : 0) + values[i].rows;
    if (!shares || !differ_in_earnest(values[i - 1].value, values[i].value)) continue;
    if (std::ssize(values) <= max_bin || in_float * max_bin > total) return true;
  }
  return false;
}

// At most as many as there can be bins, evenly spread. Unless the values are to stay `apart`, all
// levels are between floats.
Levels levels_of(const std::vector<CountedValue>& values, bool apart) {
  Levels levels;
  const auto step = math::ceil_div<size_t>(values.size(), kLargestMaxBin);
  for (size_t i = 0; i < values.size(); i += step) {
    const ExactValue value = values[i].value;
    const bool inside = apart && i > 0 && values[i - 1].value.rounded == value.rounded;
    levels.push_back(inside ? value : start_of_float(value.rounded));
  }
  return levels;
}

}  // namespace

std::map<int32_t, Levels> new_levels(const Model& model, const Matrix& matrix,
                                     std::optional<int32_t> max_bin, Collective& shards) {
  const Features& features = *matrix.features();
  const std::vector<Rounding> roundings = join_roundings(shards, features.exact().roundings);
  if (roundings.empty() && model.levels.empty()) return {};
  const int32_t bins = features.only_bins() ? features.existing_bins()->cuts().max_bin
                                            : max_bin.value_or(kDefaultMaxBin);
  const std::vector<int32_t> columns = match_columns(model.schema, model.features, matrix.schema(),
                                                     model.features, true, "the model", "dtrain");
  std::map<int32_t, Levels> changes;
  for (int32_t feature = 0; feature < model.features; ++feature) {
    const int32_t column = columns[feature];
    const Rounding rounding = column < std::ssize(roundings) ? roundings[column] : Rounding{};
    const bool narrow = rounding.changed && rounding.range() <= kWidestWithLevels;
    const auto present = model.levels.find(feature);
    const bool has_levels = present != model.levels.end();
    if (model.schema.is_categorical(feature) || !(narrow || has_levels)) continue;
    const ExactColumn entries = counted_values(matrix, column);
    if (!has_levels && !may_crowd(entries, bins, shards)) continue;
    const std::vector<CountedValue> values = distinct_values(entries, shards);
    const bool apart = narrow && is_crowded(values, bins);
    if (!has_levels && !apart) continue;
    Levels levels = levels_with(model, feature, levels_of(values, apart));
    if (has_levels ? levels != *present->second : !levels.empty())
      changes[feature] = std::move(levels);
  }
  return changes;
}

}  // namespace isoboost
