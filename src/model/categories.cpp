#include "model/categories.h"

#include <algorithm>
#include <iterator>
#include <span>

#include "base/error.h"
#include "base/limits.h"

namespace isoboost {
namespace {

template <class T>
std::vector<T> sorted_difference(std::vector<T> given, std::vector<T> known) {
  std::vector<T> unknown;
  if (known.empty()) return unknown;
  std::ranges::sort(given);
  std::ranges::sort(known);
  std::ranges::set_difference(given, known, std::back_inserter(unknown));
  return unknown;
}

// Lists the codes from `begin` to `end` wherever the feature's missing values go right.
void send_with_missing(Tree& tree, int32_t feature, uint32_t begin, uint32_t end) {
  std::vector<uint32_t> lists;
  for (TreeNode& node : tree.nodes) {
    if (!node.categorical) continue;
    const auto first = static_cast<uint32_t>(lists.size());
    const auto old = std::span(tree.categories).subspan(node.first_category, node.category_count);
    const bool is_own = node.feature == feature;
    std::ranges::copy_if(old, std::back_inserter(lists),
                         [&](uint32_t code) { return !is_own || code < begin; });
    for (uint32_t code = begin; is_own && !node.default_left && code < end; ++code) {
      lists.push_back(code);
    }
    node.first_category = first;
    node.category_count = static_cast<uint32_t>(lists.size()) - first;
  }
  tree.categories = std::move(lists);
}

}  // namespace

Dictionary unknown_categories(const Dictionary& known, const Dictionary& given) {
  if (known == given) return {};
  return {sorted_difference(given.strings, known.strings),
          sorted_difference(given.integers, known.integers), given.integer_type};
}

void add_categories(Model& model, int32_t feature, const Dictionary& added) {
  Dictionary& known = model.schema.categories[feature];
  const size_t begin = known.size(), end = begin + added.size();
  if (end - 1 > kMaxCategoryCode) {
    throw InvalidArgument("dtrain would bring column ", column_label(model.schema, feature), " to ",
                          end, " categories, but the limit is ", kMaxCategoryCode + 1);
  }
  known.strings.insert(known.strings.end(), added.strings.begin(), added.strings.end());
  known.integers.insert(known.integers.end(), added.integers.begin(), added.integers.end());
  if (known.integer_type != added.integer_type && known.integer_type != ISO_UINT64) {
    known.integer_type = added.integer_type == ISO_UINT64 ? ISO_UINT64 : ISO_INT64;
  }
  for (Tree& tree : model.trees) {
    send_with_missing(tree, feature, static_cast<uint32_t>(begin), static_cast<uint32_t>(end));
  }
}

}  // namespace isoboost
