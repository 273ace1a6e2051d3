// Trees as text, and the features' importances, under the names that the caller chooses.
#include <algorithm>

#include "base/text.h"
#include "booster/booster.h"
#include "model/schema_json.h"
#include "xgboost_api/files.h"
#include "xgboost_api/handles.h"

using namespace isoboost;
using namespace isoboost::xgb;

namespace {

std::string_view without_blanks(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t\r") + 1 - first);
}

// Each line has a feature's number, its name, which may have spaces, and its type.
Schema read_feature_map(const std::string& path) {
  const std::vector<char> bytes = read_file(path);
  Schema labels;
  for (std::string_view line :
       split_at(without_byte_order_mark({bytes.data(), bytes.size()}), '\n')) {
    line = without_blanks(line);
    if (line.empty()) continue;
    const size_t first = line.find_first_of(" \t"), last = line.find_last_of(" \t");
    const std::string_view name =
        first == last ? "" : without_blanks(line.substr(first, last - first));
    if (name.empty() || !is_utf8(line) ||
        parse_integer(line.substr(0, first)) != std::ssize(labels.names)) {
      throw InvalidArgument("The feature map '", path, "' has the line ", in_quotes(line),
                            ", where it must have the number ", labels.names.size(),
                            ", a name in UTF-8 and a type.");
    }
    labels.names.emplace_back(name);
    labels.types.emplace_back(line.substr(last + 1));
  }
  check_schema(labels, std::ssize(labels.names));
  return labels;
}

// Without labels, the model's own names and types hold.
void dump_model(BoosterHandle booster, const std::optional<Schema>& labels, int with_stats,
                const char* format, bst_ulong* count, const char*** trees) {
  const std::string schema = labels ? schema_to_json(*labels) : "";
  const char* const* texts = nullptr;
  int64_t size = 0;
  check(isoboost_booster_dump(model_at(booster).core, format, with_stats,
                              labels ? schema.c_str() : nullptr, &texts, &size));
  model_at(booster).lent("dump").lend({texts, texts + size}, count, trees);
}

std::optional<Schema> mapped_labels(const char* path) {
  if (!path || !*path) return std::nullopt;
  return read_feature_map(path);
}

std::optional<Schema> listed_labels(int features, const char** names, const char** types) {
  if (features < 0) throw InvalidArgument("features is ", features, ", but must not be negative");
  if (features == 0) return std::nullopt;
  Schema labels = {read_texts(names, features, "names"), read_texts(types, features, "types")};
  check_schema(labels, features);
  return labels;
}

std::vector<std::string> names_for_scores(BoosterHandle booster, const JsonArgument& config) {
  if (const auto labels = mapped_labels(config.text("feature_map").c_str())) return labels->names;
  std::vector<std::string> names;
  if (const auto given = find_given(config.root(), "feature_names")) names = given->strings();
  if (names.empty()) use_booster(booster, [&](Booster& self) { names = self.schema().names; });
  return names;
}

}  // namespace

int XGBoosterDumpModel(BoosterHandle booster, const char* feature_map, int with_stats,
                       bst_ulong* count, const char*** trees) {
  return answer(
      [&] { dump_model(booster, mapped_labels(feature_map), with_stats, "text", count, trees); });
}

int XGBoosterDumpModelEx(BoosterHandle booster, const char* feature_map, int with_stats,
                         const char* format, bst_ulong* count, const char*** trees) {
  return answer(
      [&] { dump_model(booster, mapped_labels(feature_map), with_stats, format, count, trees); });
}

int XGBoosterDumpModelWithFeatures(BoosterHandle booster, int features, const char** names,
                                   const char** types, int with_stats, bst_ulong* count,
                                   const char*** trees) {
  return answer([&] {
    dump_model(booster, listed_labels(features, names, types), with_stats, "text", count, trees);
  });
}

int XGBoosterDumpModelExWithFeatures(BoosterHandle booster, int features, const char** names,
                                     const char** types, int with_stats, const char* format,
                                     bst_ulong* count, const char*** trees) {
  return answer([&] {
    dump_model(booster, listed_labels(features, names, types), with_stats, format, count, trees);
  });
}

int XGBoosterFeatureScore(BoosterHandle booster, const char* config, bst_ulong* count,
                          const char*** names, bst_ulong* dimensions, const bst_ulong** shape,
                          const float** scores) {
  return answer([&] {
    const JsonArgument options(config, "config");
    const std::vector<std::string> known = names_for_scores(booster, options);
    const std::string type = options.root().at("importance_type").string();
    const int32_t* features = nullptr;
    const double* values = nullptr;
    int64_t size = 0;
    check(isoboost_booster_importances(model_at(booster).core, type.c_str(), &features, &values,
                                       &size));
    std::vector<std::string> used;
    // A linear model has a run of scores for each feature, with one for each output.
    const int64_t outputs = size == 0 ? 1 : std::count(features, features + size, features[0]);
    for (int64_t i = 0; i < size; i += outputs) {
      const int32_t feature = features[i];
      used.push_back(feature < std::ssize(known) ? known[feature] : concat('f', feature));
    }
    Lent& result = model_at(booster).lent("scores");
    result.floats.assign(values, values + size);
    result.sizes.assign(1, used.size());
    if (outputs > 1) result.sizes.push_back(outputs);
    result.lend(std::move(used), count, names);
    *required(dimensions, "dimensions") = result.sizes.size();
    *required(shape, "shape") = result.sizes.data();
    *required(scores, "scores") = result.floats.data();
  });
}
