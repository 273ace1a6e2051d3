// The candidate splits of a categorical feature.
//
// A candidate chooses one category or a group and sets it against the others. A group is a run from
// either end of the categories in the order of their leaf weights, which contains the best of all
// partitions (Fisher, 1958). The weight of a rare category is mostly noise, so only categories with
// enough support in the node are ordered.
//
// A model file lists the categories that go right, and all others go left. So the best candidate is
// oriented with its heavier side on the left, where categories without rows then go.
#pragma once

#include "kernels/tree/split.h"

namespace isoboost {

// Orders the categories of one node by leaf weight. A category that is empty, or has less hessian
// than SplitParams::least_support asks, gets the key kUngrouped and joins no group.
struct CategoryOrder {
  static constexpr uint64_t kUngrouped = UINT64_MAX;

  SplitEvaluator evaluator;
  double least_hessian;  // in the tree's integer units

  HOST_DEVICE CategoryOrder(const SplitParams& rule, const TreeScale& scale, GradSum root)
      : evaluator(rule, scale),
        least_hessian(rule.least_support > 0 ? rule.least_support * to_double(root.h) : -0x1p64) {}

  // The sort key of a category: its leaf weight in the high word, and its bin in the low word.
  HOST_DEVICE uint64_t key(GradSum category, uint32_t bin) const {
    if (is_empty(category) || to_double(category.h) < least_hessian) return kUngrouped;
    return uint64_t{math::ordered_key(static_cast<float>(evaluator.weight(category)))} << 32 | bin;
  }
};

HOST_DEVICE uint32_t key_bin(uint64_t key) { return static_cast<uint32_t>(key); }

// The groups that a feature offers at one node. Missing values stay with the other categories.
struct CategoryGroups {
  const uint64_t* keys;  // rising, without kUngrouped
  uint32_t key_count;
  uint32_t max_group_size;

  HOST_DEVICE CategoryGroups(const uint64_t* keys, uint32_t key_count, uint32_t values,
                             const SplitParams& rule)
      : keys(keys),
        key_count(key_count),
        max_group_size(math::min(key_count, math::min(values, rule.max_cat_threshold) - 1)) {}

  // The key of the i-th category, counted from the highest weight if `high`, else from the lowest.
  HOST_DEVICE uint64_t key(bool high, uint32_t i) const {
    return keys[high ? key_count - 1 - i : i];
  }

  // The candidate that chooses categories 0 to `last` from that end. It loses a tie to any single
  // category.
  HOST_DEVICE Split candidate(int32_t feature, bool high, uint32_t last) const {
    return {.pivot = key(high, last),
            .feature = feature,
            .order = (high ? 2 : 1) * Split::kOrderSpan + last,
            .kind = high ? SplitKind::kHighCategories : SplitKind::kLowCategories,
            .missing_left = true};
  }
};

HOST_DEVICE Split one_category_candidate(int32_t feature, uint32_t bin, bool missing_left) {
  return {.pivot = bin,
          .feature = feature,
          .order = 2 * bin + !missing_left,
          .kind = SplitKind::kOneCategory,
          .missing_left = missing_left};
}

// What lies on each side of a candidate before it is oriented, while its chosen categories are on
// the right. For a multi-output tree, add() is called once for each output.
struct CategoryBalance {
  double left_hessian = 0;
  double right_hessian = 0;
  bool left_has_categories = false;
  bool right_has_categories = false;
  bool has_missing = false;

  HOST_DEVICE void add(const SplitEvaluator& evaluator, FeatureTotals totals, GradSum left,
                       bool missing_left) {
    const GradSum right = totals.total - left;
    left_hessian += evaluator.hessian(left);
    right_hessian += evaluator.hessian(right);
    left_has_categories |= !is_empty(missing_left ? left - totals.missing : left);
    right_has_categories |= !is_empty(missing_left ? right : right - totals.missing);
    has_missing |= !is_empty(totals.missing);
  }

  // Puts the heavier side on the left, and missing values too if the node has none. XGBoost refuses
  // an empty list, so missing values that are alone on their side always go left.
  HOST_DEVICE Split oriented(Split split) const {
    const bool right_is_heavier = right_hessian > left_hessian;
    split.inverted = !right_has_categories || (left_has_categories && right_is_heavier);
    split.missing_left = !has_missing || split.missing_left != split.inverted;
    if (split.inverted ? left_hessian > right_hessian : right_is_heavier) {
      split.kind = SplitKind::kEveryCategory;
    }
    return split;
  }
};

// Improves `best` by the splits of one category against the rest, with missing values on either
// side.
HOST_DEVICE void try_one_category(const FeatureSplits& splits, GradSum category, uint32_t bin,
                                  Split& best) {
  const GradSum others = splits.total - category;
  if (!is_empty(category)) {
    keep_better(best, splits.scored(one_category_candidate(splits.feature, bin, true), others));
  }
  if (splits.has_missing()) {
    keep_better(best, splits.scored(one_category_candidate(splits.feature, bin, false),
                                    others - splits.missing));
  }
}

// Orients a candidate of `splits`, for a tree with scalar leaves.
HOST_DEVICE Split oriented(const FeatureSplits& splits, Split split) {
  if (split.score == SplitEvaluator::kInvalid) return {};
  CategoryBalance balance;
  balance.add(splits.evaluator, {splits.total, splits.missing}, split.left, split.missing_left);
  split = balance.oriented(split);
  if (split.inverted) split.left = splits.total - split.left;
  return split;
}

// Whether an oriented split sends a category right, given that the category has rows in the node.
// `Choice` is Split or GrowingNode. In a multi-output tree, `order` and `category` must be those of
// the split's ordering_output.
template <class Choice>
HOST_DEVICE bool category_goes_right(const Choice& split, const CategoryOrder& order,
                                     GradSum category, uint32_t bin) {
  if (split.kind == SplitKind::kEveryCategory) return true;
  if (split.kind == SplitKind::kOneCategory) return (bin == split.pivot) != split.inverted;
  const uint64_t key = order.key(category, bin);
  const bool chosen = split.kind == SplitKind::kLowCategories
                          ? key <= split.pivot
                          : key >= split.pivot && key != CategoryOrder::kUngrouped;
  return chosen != split.inverted;
}

}  // namespace isoboost
