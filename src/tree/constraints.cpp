#include "tree/constraints.h"

#include <algorithm>
#include <unordered_map>

#include "base/json_field.h"
#include "base/text.h"
#include "data/alignment.h"
#include "tree/node_weights.h"

namespace isoboost {
namespace {

constexpr std::string_view kMonotone = "monotone_constraints";
constexpr std::string_view kInteraction = "interaction_constraints";

// A feature as a parameter gives it.
struct Mention {
  int64_t number = -1;
  std::string name = {};
};

struct Direction {
  Mention feature;
  float sign = 0;
};

bool is_blank(std::string_view text) { return text.find_first_not_of(' ') == std::string::npos; }

std::vector<Direction> parse_directions(const std::string& text) {
  std::vector<Direction> directions;
  bool valid = true;
  if (const auto signs = parse_floats(text)) {
    directions.resize(signs->size());
    for (int64_t i = 0; i < std::ssize(directions); ++i) {
      directions[i].feature.number = i;
      directions[i].sign = (*signs)[i];
    }
  } else if (!is_blank(text)) {
    try {
      const Json json = read_json(text);
      for (const auto& [name, sign] : JsonField(json, "").members()) {
        directions.emplace_back().feature.name = name;
        directions.back().sign = static_cast<float>(sign.integer());
      }
    } catch (const InvalidArgument&) {
      valid = false;
    }
  }
  const auto is_sign = [](const Direction& d) { return d.sign == 0 || math::abs(d.sign) == 1; };
  if (valid && std::ranges::all_of(directions, is_sign)) return directions;
  throw InvalidArgument("Parameter '", kMonotone, "' is ", in_quotes(text),
                        ", but must give -1, 0 or 1 for each feature, in a list or by name.");
}

std::vector<Mention> parse_group(const JsonField& group) {
  std::vector<Mention> mentions;
  if (group.is<Json::Integers>()) {
    for (const int64_t number : group.integers()) mentions.push_back({number});
  } else {
    for (const JsonField& item : group.items()) {
      mentions.push_back(item.is<std::string>() ? Mention{.name = item.string()}
                                                : Mention{item.integer()});
    }
  }
  return mentions;
}

std::vector<std::vector<Mention>> parse_groups(const std::string& text) {
  std::vector<std::vector<Mention>> groups;
  if (is_blank(text)) return groups;
  try {
    const Json json = read_json(text);
    for (const JsonField& group : JsonField(json, "").items()) groups.push_back(parse_group(group));
  } catch (const InvalidArgument&) {
    throw InvalidArgument("Parameter '", kInteraction, "' is ", in_quotes(text),
                          ", but must be a list of lists of features, such as [[0,1],[2,3,4]].");
  }
  return groups;
}

class FeatureFinder {
 public:
  FeatureFinder(const Schema& schema, int32_t features) : features_(features) {
    for (int32_t i = 0; i < std::ssize(schema.names); ++i) numbers_.emplace(schema.names[i], i);
  }

  int32_t find(const Mention& mention, std::string_view parameter) const {
    if (mention.number >= 0 && mention.number < features_) {
      return static_cast<int32_t>(mention.number);
    }
    if (mention.name.empty()) {
      throw InvalidArgument(parameter, " has an entry for feature ", mention.number,
                            ", but the data has features 0 to ", features_ - 1);
    }
    if (const auto found = numbers_.find(mention.name); found != numbers_.end()) {
      return found->second;
    }
    throw InvalidArgument(parameter, " names ", in_quotes(mention.name), ", but the data has ",
                          numbers_.empty() ? "no feature names" : "no such feature");
  }

 private:
  int32_t features_;
  std::unordered_map<std::string_view, int32_t> numbers_;
};

// A split whose two sides' leaves are not ordered as its feature's sign asks, or null. `k` counts
// the values of a leaf.
const TreeNode* output_split_against(const Tree& tree, int32_t k, std::span<const int8_t> signs) {
  const std::vector<int32_t> order = parents_first(tree);
  std::vector<float> least(tree.nodes.size()), most(tree.nodes.size());
  for (auto at = order.rbegin(); at != order.rend(); ++at) {
    const TreeNode& node = tree.nodes[*at];
    if (node.is_leaf()) {
      least[*at] = most[*at] =
          tree.vectors.empty() ? node.value : tree.vectors[int64_t{*at} * tree.width() + k];
      continue;
    }
    const int sign = orders_values(node) ? signs[node.feature] : 0;
    if (sign > 0 && most[node.left] > least[node.right]) return &node;
    if (sign < 0 && least[node.left] < most[node.right]) return &node;
    least[*at] = std::min(least[node.left], least[node.right]);
    most[*at] = std::max(most[node.left], most[node.right]);
  }
  return nullptr;
}

}  // namespace

void check_constraints(const Params& params) {
  parse_directions(params.monotone_constraints);
  parse_groups(params.interaction_constraints);
}

// Every class's margin would rise, which binds no probability.
void refuse_monotone_classes(const Params& params) {
  if (params.num_class < 2) return;
  const auto is_free = [](const Direction& direction) { return direction.sign == 0; };
  if (std::ranges::all_of(parse_directions(params.monotone_constraints), is_free)) return;
  throw InvalidArgument(kMonotone, " cannot hold for '", params.objective,
                        "', since the probabilities of the classes add up to 1. Remove them, or "
                        "train 'binary:logistic' for each class against the rest");
}

void require_monotone_model(const Params& params, const Model& model) {
  if (model.rounds() == 0) return;
  const std::vector<int8_t> signs = monotone_directions(params, model.schema, model.features);
  if (signs.empty()) return;
  const auto refuse = [&](int32_t feature, std::string_view part) {
    throw InvalidArgument(kMonotone, " is ", int{signs[feature]}, " for column ",
                          column_label(model.schema, feature), ", but ", part,
                          " of the model to continue breaks that. Train from the start with the "
                          "constraint, or remove it");
  };
  for (int64_t i = 0; model.linear && i < int64_t{model.features} * model.outputs(); ++i) {
    const auto feature = static_cast<int32_t>(i / model.outputs());
    if (static_cast<float>(signs[feature]) * model.linear->weights[i] < 0)
      refuse(feature, "a weight");
  }
  for (size_t index = 0; index < model.trees.size(); ++index) {
    if (const TreeNode* split = split_against(model.trees[index], signs)) {
      refuse(split->feature, concat("tree ", index));
    }
  }
}

const TreeNode* split_against(const Tree& tree, std::span<const int8_t> directions) {
  for (int32_t k = 0; k < tree.width() && !directions.empty(); ++k) {
    if (const TreeNode* split = output_split_against(tree, k, directions)) return split;
  }
  return nullptr;
}

std::vector<int8_t> monotone_directions(const Params& params, const Schema& schema,
                                        int32_t features) {
  const FeatureFinder finder(schema, features);
  std::vector<int8_t> directions;
  for (const auto& [mention, sign] : parse_directions(params.monotone_constraints)) {
    const int32_t feature = finder.find(mention, kMonotone);
    if (sign == 0) continue;
    if (schema.is_categorical(feature)) {
      throw InvalidArgument(kMonotone, " is ", sign, " for column ", column_label(schema, feature),
                            ", but categories have no order to follow");
    }
    directions.resize(features);
    directions[feature] = static_cast<int8_t>(sign);
  }
  return directions;
}

Constraints make_constraints(Memory& memory, const Params& params, const Schema& schema,
                             const Matrix& matrix) {
  const int32_t features = matrix.columns();
  const FeatureFinder finder(schema, features);
  const std::vector<int8_t> directions = monotone_directions(params, schema, features);

  std::vector<uint32_t> groups;
  for (const auto& group : parse_groups(params.interaction_constraints)) {
    const size_t first = groups.size();
    groups.resize(first + math::ceil_div(features, 32));
    for (const Mention& mention : group) {
      const int32_t feature = finder.find(mention, kInteraction);
      groups[first + feature / 32] |= 1U << feature % 32;
    }
  }

  std::vector<float> weights;
  if (!matrix.feature_weights().empty()) {
    for (const int32_t column :
         match_columns(schema, features, matrix.schema(), features, true, "the model", "data")) {
      weights.push_back(matrix.feature_weights()[column]);
    }
  }
  return {{params.monotone_constraints, params.interaction_constraints},
          upload(memory, directions),
          upload(memory, groups),
          upload(memory, weights)};
}

}  // namespace isoboost
