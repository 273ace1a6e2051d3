// Leaf weights, gains, the candidate splits of a feature, and the total order among them.
#pragma once

#include "math/gradient_scale.h"

namespace isoboost {

struct SplitRule {
  double lambda;
  double alpha;
  double min_child_weight;
  float gamma;
  float eta;
  uint32_t max_cat_to_onehot;
  uint32_t max_cat_threshold;

  HOST_DEVICE double slack() const { return lambda + min_child_weight; }
};

// Equal to a cast, which AVX2 cannot do on vectors: both halves convert exactly, and one sum
// rounds.
HOST_DEVICE double to_double(int64_t x) {
  const auto bits = static_cast<uint64_t>(x);
  const auto high = math::bit_cast<double>(bits >> 32 ^ 0x4530000080000000U);
  const auto low = math::bit_cast<double>((bits & 0xffffffffU) | 0x4330000000000000U);
  return (high - (0x1p84 + 0x1p63 + 0x1p52)) + low;
}

// The split rule, applied to the integer sums of one tree.
struct Scorer {
  static constexpr double kInvalid = -1;  // real scores are not negative

  double g_unit;
  double h_unit;
  double lambda;
  double alpha;
  double min_child_weight;

  HOST_DEVICE Scorer(const SplitRule& rule, const TreeScale& scale)
      : g_unit(scale.g.unit),
        h_unit(scale.h.unit),
        lambda(rule.lambda),
        alpha(rule.alpha),
        // At least one step, since a child needs a positive hessian.
        min_child_weight(math::max(rule.min_child_weight, scale.h.unit)) {}

  HOST_DEVICE double hessian(Sums sums) const { return to_double(sums.h) * h_unit; }

  // |G|, less the L1 penalty.
  HOST_DEVICE double pull(Sums sums) const {
    return math::max(math::abs(to_double(sums.g) * g_unit) - alpha, 0.0);
  }

  HOST_DEVICE double weight(Sums sums) const {
    if (sums.h <= 0) return 0;
    const double size = pull(sums) / (hessian(sums) + lambda);
    return sums.g > 0 ? 0 - size : size;
  }

  HOST_DEVICE double score(Sums sums) const { return pull(sums) * math::abs(weight(sums)); }

  HOST_DEVICE bool can_split(Sums sums) const { return hessian(sums) >= 2 * min_child_weight; }

  // The two children's scores together, with one division. Swapping them changes no bit.
  HOST_DEVICE double children_score(Sums left, Sums right) const {
    const double left_h = hessian(left), right_h = hessian(right);
    const double left_g = pull(left), right_g = pull(right);
    const double left_d = left_h + lambda, right_d = right_h + lambda;
    const double both =
        (left_g * left_g * right_d + right_g * right_g * left_d) / (left_d * right_d);
    return math::min(left_h, right_h) >= min_child_weight ? both : kInvalid;
  }
};

// What a split's pivot means.
enum class SplitKind : uint8_t {
  kThreshold,      // bins below the pivot go left
  kOneCategory,    // the bin equal to the pivot goes right
  kLowCategories,  // bins whose category_key is at most the pivot go right
};

struct Split {
  Sums left = {0, 0};
  double score = Scorer::kInvalid;  // of both children
  uint64_t pivot = 0;
  int32_t feature = 0;
  uint32_t order = 0;  // among the feature's candidates; the lowest wins a tie
  SplitKind kind = SplitKind::kThreshold;
  bool missing_left = false;
};

// A total order, so the best split does not depend on the order in which candidates meet.
HOST_DEVICE bool is_better(const Split& a, const Split& b) {
  if (a.score != b.score) return a.score > b.score;
  return a.feature != b.feature ? a.feature < b.feature : a.order < b.order;
}

HOST_DEVICE void keep_better(Split& best, const Split& candidate) {
  if (is_better(candidate, best)) best = candidate;
}

// Orders categories by leaf weight, then by bin.
HOST_DEVICE uint64_t category_key(const Scorer& scorer, Sums sums, uint32_t bin) {
  return uint64_t{math::ordered_key(static_cast<float>(scorer.weight(sums)))} << 32 | bin;
}

HOST_DEVICE uint32_t key_bin(uint64_t key) { return static_cast<uint32_t>(key); }

// The candidates of one feature at one node.
struct FeatureSplits {
  static constexpr uint32_t kSecondPass = 1U << 17;  // above any bin

  Scorer scorer;
  Sums total;
  Sums missing;
  int32_t feature;

  HOST_DEVICE bool has_missing() const { return !(missing == Sums{0, 0}); }

  HOST_DEVICE Split make(Sums left, SplitKind kind, uint64_t pivot, bool missing_left,
                         uint32_t order) const {
    const double score = scorer.children_score(left, total - left);
    return {left, score, pivot, feature, order, kind, missing_left};
  }

  // `below` sums the bins under `cut`. Among ties, missing-right wins and then the lowest cut; with
  // missing-left, the highest cut.
  HOST_DEVICE Split threshold(Sums below, uint32_t cut, bool missing_left) const {
    return make(missing_left ? below + missing : below, SplitKind::kThreshold, cut, missing_left,
                missing_left ? kSecondPass - cut : cut);
  }

  // One category against the rest, with missing values on whichever side is better.
  HOST_DEVICE Split one_category(Sums category, uint32_t bin) const {
    Split best = make(total - category, SplitKind::kOneCategory, bin, true, 2 * bin);
    keep_better(best,
                make(total - category - missing, SplitKind::kOneCategory, bin, false, 2 * bin + 1));
    return best;
  }

  // The `count` categories of lowest weight, which sum to `low` and end at `key`, against the rest.
  // Missing values join the side that is not limited to `limit` categories.
  HOST_DEVICE Split low_categories(Sums low, uint64_t key, uint32_t count, uint32_t categories,
                                   uint32_t limit) const {
    Split best;
    const uint32_t rest = categories - count;
    if (rest == 0) return best;
    if (count < limit) best = make(total - low, SplitKind::kLowCategories, key, true, count);
    if (rest < limit) {
      keep_better(best, make(total - low - missing, SplitKind::kLowCategories, key, false,
                             kSecondPass + rest));
    }
    return best;
  }
};

}  // namespace isoboost
