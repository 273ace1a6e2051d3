// One tree in the model file: an array for each property of its nodes.
#include <algorithm>
#include <cmath>
#include <limits>

#include "base/limits.h"
#include "model/file_parts.h"

namespace isoboost {
namespace {

// The root's parent, and the feature of a node that pruning has deleted.
constexpr int32_t kAbsent = std::numeric_limits<int32_t>::max();
constexpr int64_t kUnreachable = -1;
// The condition of a categorical split or a vector leaf.
constexpr float kNoValue = std::numeric_limits<float>::denorm_min();

// Visits the nodes under the root, parents first. `visit` runs before a node's children are read.
template <class Visit>
void walk(const Tree& tree, Visit visit) {
  std::vector<std::pair<int32_t, int32_t>> pending = {{0, kAbsent}};
  while (!pending.empty()) {
    const auto [index, parent] = pending.back();
    pending.pop_back();
    visit(index, parent);
    if (const TreeNode& node = tree.nodes[index]; !node.is_leaf()) {
      pending.emplace_back(node.right, index);
      pending.emplace_back(node.left, index);
    }
  }
}

template <class T>
std::vector<T> with_size(std::vector<T> values, size_t size, const JsonField& field) {
  if (values.size() != size) field.refuse("has ", values.size(), " entries, but needs ", size);
  return values;
}

std::vector<int64_t> integers_at(const JsonField& record, std::string_view key, size_t size) {
  const JsonField field = record.at(key);
  return with_size(field.integers(), size, field);
}

std::vector<float> floats_at(const JsonField& record, std::string_view key, size_t size) {
  const JsonField field = record.at(key);
  return with_size(field.floats(), size, field);
}

int32_t entry_in_range(const JsonField& record, std::string_view key,
                       const std::vector<int64_t>& values, int64_t index, int64_t least,
                       int64_t most) {
  const int64_t value = values[index];
  if (value < least || value > most) {
    record.at(key).refuse("has ", value, " at index ", index, ", outside the range ", least, " to ",
                          most);
  }
  return static_cast<int32_t>(value);
}

// XGBoost 2 kept no statistics for a tree of vector leaves.
std::vector<float> statistics_at(const JsonField& record, std::string_view key, size_t size,
                                 bool vector) {
  return vector && !record.find(key) ? std::vector<float>(size) : floats_at(record, key, size);
}

// Only reachable nodes are read: the others may hold anything, and are left as blank leaves.
void read_nodes(const JsonField& record, int32_t count, int32_t features, bool vector, Tree& tree) {
  const auto lefts = integers_at(record, "left_children", count);
  const auto rights = integers_at(record, "right_children", count);
  const auto split_features = integers_at(record, "split_indices", count);
  const auto default_lefts = integers_at(record, "default_left", count);
  const auto types = record.find("split_type") ? integers_at(record, "split_type", count)
                                               : std::vector<int64_t>(count);
  const auto values = floats_at(record, "split_conditions", count);
  const auto weights =
      vector ? std::vector<float>(count) : floats_at(record, "base_weights", count);
  const auto gains = statistics_at(record, "loss_changes", count, vector);
  const auto hessians = statistics_at(record, "sum_hessian", count, vector);
  integers_at(record, "parents", count);  // the children imply their values

  tree.nodes.resize(count);
  std::vector<bool> seen(count);
  walk(tree, [&](int32_t i, int32_t) {
    if (seen[i]) record.refuse("reaches node ", i, " twice, by a cycle or as a shared child");
    seen[i] = true;
    TreeNode& node = tree.nodes[i];
    node.value = values[i];
    node.base_weight = weights[i];
    node.gain = gains[i];
    node.hessian = hessians[i];
    if (lefts[i] == -1 && (vector || rights[i] == -1)) {
      if (vector) node.value = 0;
      if (!std::isfinite(node.value)) {
        record.refuse("has the value ", node.value, " at leaf ", i, ", but leaves must be finite");
      }
      return;
    }
    node.left = entry_in_range(record, "left_children", lefts, i, 0, count - 1);
    node.right = entry_in_range(record, "right_children", rights, i, 0, count - 1);
    node.feature = entry_in_range(record, "split_indices", split_features, i, 0, features - 1);
    node.default_left = entry_in_range(record, "default_left", default_lefts, i, 0, 1) == 1;
    node.categorical = entry_in_range(record, "split_type", types, i, 0, 1) == 1;
    if (node.categorical) node.value = 0;
    if (std::isnan(node.value)) record.refuse("has a NaN threshold at node ", i);
  });
  if (vector && std::ranges::count(seen, false) > 0) {
    record.refuse("has vector leaves and nodes that its root does not reach");
  }
}

// A leaf's right child is its row of leaf_weights. Older files keep leaves among the base_weights.
void read_vectors(const JsonField& record, size_t width, Tree& tree) {
  const size_t count = tree.nodes.size();
  if (const auto field = record.find("leaf_weights")) {
    const size_t leaves = (count + 1) / 2;
    const auto values = with_size(field->floats(), leaves * width, *field);
    const auto rows = integers_at(record, "right_children", count);
    tree.vectors = record.at("base_weights").floats();
    // A tree that was grown on reduced gradients has narrower weights, which say nothing of ours.
    if (tree.vectors.size() != count * width) tree.vectors.assign(count * width, 0);
    for (size_t i = 0; i < count; ++i) {
      if (!tree.nodes[i].is_leaf()) continue;
      const int32_t row = entry_in_range(record, "right_children", rows, static_cast<int64_t>(i), 0,
                                         static_cast<int64_t>(leaves) - 1);
      std::copy_n(&values[row * width], width, &tree.vectors[i * width]);
    }
  } else {
    tree.vectors = floats_at(record, "base_weights", count * width);
  }
  for (size_t i = 0; i < tree.vectors.size(); ++i) {
    if (tree.nodes[i / width].is_leaf() && !std::isfinite(tree.vectors[i])) {
      record.refuse("has the value ", tree.vectors[i], " at leaf ", i / width,
                    ", but leaves must be finite");
    }
  }
}

void read_categories(const JsonField& record, Tree& tree) {
  std::vector<bool> listed(tree.nodes.size());
  if (const auto field = record.find("categories_nodes")) {
    const auto owners = field->integers();
    const auto starts = integers_at(record, "categories_segments", owners.size());
    const auto sizes = integers_at(record, "categories_sizes", owners.size());
    const auto codes = record.at("categories").integers();
    const int64_t total = std::min<int64_t>(std::ssize(codes), kAbsent);
    const int64_t last_node = std::ssize(tree.nodes) - 1;
    int64_t previous_end = 0;  // segments may not overlap, or a small file could fill memory
    for (int64_t i = 0; i < std::ssize(owners); ++i) {
      const int32_t owner = entry_in_range(record, "categories_nodes", owners, i, 0, last_node);
      const int32_t start =
          entry_in_range(record, "categories_segments", starts, i, previous_end, total);
      const int32_t size = entry_in_range(record, "categories_sizes", sizes, i, 0, total - start);
      previous_end = start + size;
      if (listed[owner]) field->refuse("lists node ", owner, " twice");
      listed[owner] = true;
      TreeNode& node = tree.nodes[owner];
      if (!node.categorical) continue;  // a split that was pruned

      auto& kept = tree.categories;
      node.first_category = static_cast<uint32_t>(kept.size());
      for (int64_t j = start; j < previous_end; ++j) {
        kept.push_back(entry_in_range(record, "categories", codes, j, 0, kMaxCategoryCode));
      }
      std::sort(kept.begin() + node.first_category, kept.end());
      kept.erase(std::unique(kept.begin() + node.first_category, kept.end()), kept.end());
      node.category_count = static_cast<uint32_t>(kept.size()) - node.first_category;
    }
  }
  for (size_t i = 0; i < listed.size(); ++i) {
    if (tree.nodes[i].categorical && !listed[i]) {
      record.refuse("lists no categories for its categorical node ", i);
    }
  }
}

}  // namespace

Json write_tree(const Tree& tree, int64_t id, int32_t features) {
  const size_t count = tree.nodes.size();
  std::vector<int64_t> parents(count, kUnreachable);
  walk(tree, [&](int32_t index, int32_t parent) { parents[index] = parent; });

  std::vector<int64_t> lefts(count), rights(count), split_features(count), default_lefts(count);
  std::vector<int64_t> types(count), codes, owners, starts, sizes;
  Json::Floats values(count), weights(count), gains(count), hessians(count);
  const bool vector = !tree.vectors.empty();
  const int64_t width = tree.width();
  Json::Floats leaf_vectors;
  int64_t deleted = 0;
  for (size_t i = 0; i < count; ++i) {
    if (parents[i] == kUnreachable) {
      // XGBoost knows a deleted node by these two marks, and still looks up its parent.
      split_features[i] = kAbsent;
      default_lefts[i] = 1;
      parents[i] = 0;
      lefts[i] = rights[i] = -1;
      ++deleted;
      continue;
    }
    const TreeNode& node = tree.nodes[i];
    lefts[i] = node.left;
    rights[i] = node.right;
    values[i] = node.value;
    weights[i] = node.base_weight;
    gains[i] = node.gain;
    hessians[i] = node.hessian;
    if (node.is_leaf() && vector) {
      rights[i] = std::ssize(leaf_vectors) / width;
      values[i] = kNoValue;
      const auto first = tree.vectors.begin() + static_cast<int64_t>(i) * width;
      leaf_vectors.insert(leaf_vectors.end(), first, first + width);
    }
    if (node.is_leaf()) continue;
    split_features[i] = node.feature;
    default_lefts[i] = node.default_left;
    if (!node.categorical) continue;
    types[i] = 1;
    values[i] = kNoValue;
    owners.push_back(static_cast<int64_t>(i));
    starts.push_back(std::ssize(codes));
    sizes.push_back(node.category_count);
    const auto first = tree.categories.begin() + node.first_category;
    codes.insert(codes.end(), first, first + node.category_count);
  }

  if (vector) {
    parents[0] = -1;
    weights = tree.vectors;
  }

  // clang-format off
  Json::Object record = json_object(
      "base_weights", std::move(weights),
      "categories", Json::Integers{std::move(codes), ISO_INT32},
      "categories_nodes", Json::Integers{std::move(owners), ISO_INT32},
      "categories_segments", Json::Integers{std::move(starts), ISO_INT64},
      "categories_sizes", Json::Integers{std::move(sizes), ISO_INT64},
      "default_left", Json::Integers{std::move(default_lefts), ISO_UINT8},
      "id", id,
      "left_children", Json::Integers{std::move(lefts), ISO_INT32},
      "loss_changes", std::move(gains),
      "parents", Json::Integers{std::move(parents), ISO_INT32},
      "right_children", Json::Integers{std::move(rights), ISO_INT32},
      "split_conditions", std::move(values),
      "split_indices", Json::Integers{std::move(split_features), ISO_INT32},
      "split_type", Json::Integers{std::move(types), ISO_UINT8},
      "sum_hessian", std::move(hessians),
      "tree_param", json_object(
          "num_deleted", std::to_string(deleted),
          "num_feature", std::to_string(features),
          "num_nodes", std::to_string(count),
          "size_leaf_vector", std::to_string(width)));
  // clang-format on
  if (vector) {
    record.emplace(std::ranges::find(record, "left_children", &Json::Object::value_type::first),
                   "leaf_weights", std::move(leaf_vectors));
  }
  return record;
}

Tree read_tree(const JsonField& record, int64_t id, int32_t features) {
  const JsonField param = record.at("tree_param");
  const auto size = param.find("size_leaf_vector");
  const int32_t width = size ? read_count(*size, 0, kMaxModelOutputs) : 1;
  if (const JsonField given = record.at("id"); given.integer() != id) {
    given.refuse("is ", given.integer(), ", but trees must be numbered in order");
  }
  Tree tree;
  read_nodes(record, read_count(param.at("num_nodes"), 1, kAbsent), features, width > 1, tree);
  if (width > 1) read_vectors(record, width, tree);
  read_categories(record, tree);
  return tree;
}

}  // namespace isoboost
