#include "tree/constraints.h"

#include <algorithm>
#include <limits>
#include <unordered_map>

#include "base/json_field.h"
#include "base/text.h"
#include "data/alignment.h"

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

// A split whose two sides' leaves are not ordered as its feature's sign asks, or null.
const TreeNode* split_against(const Tree& tree, const std::vector<float>& signs) {
  if (tree.width() > 1) return nullptr;  // constraints on vector leaves are refused anyway
  std::vector<int32_t> parents_first = {0};
  for (size_t i = 0; i < parents_first.size(); ++i) {
    const TreeNode& node = tree.nodes[parents_first[i]];
    if (!node.is_leaf()) parents_first.insert(parents_first.end(), {node.left, node.right});
  }
  std::vector<float> least(tree.nodes.size()), most(tree.nodes.size());
  for (auto at = parents_first.rbegin(); at != parents_first.rend(); ++at) {
    const TreeNode& node = tree.nodes[*at];
    if (node.is_leaf()) {
      least[*at] = most[*at] = node.value;
      continue;
    }
    // A split of present from missing values orders nothing.
    const bool orders = !node.categorical && node.value > std::numeric_limits<float>::lowest();
    const float sign = orders ? signs[node.feature] : 0;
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

void require_monotone_trees(const Params& params, const Model& model) {
  if (model.trees.empty()) return;
  const FeatureFinder finder(model.schema, model.features);
  std::vector<float> signs;
  for (const auto& [mention, sign] : parse_directions(params.monotone_constraints)) {
    if (sign == 0) continue;
    signs.resize(model.features);
    signs[finder.find(mention, kMonotone)] = sign;
  }
  if (signs.empty()) return;
  for (size_t index = 0; index < model.trees.size(); ++index) {
    if (const TreeNode* split = split_against(model.trees[index], signs)) {
      throw InvalidArgument(kMonotone, " is ", signs[split->feature], " for column ",
                            column_label(model.schema, split->feature), ", but tree ", index,
                            " of the model to continue breaks that. Train from the start with the "
                            "constraint, or remove it");
    }
  }
}

Constraints make_constraints(Memory& memory, const Params& params, const Schema& schema,
                             const Matrix& matrix) {
  const int32_t features = matrix.columns();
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
