// Leaf weights, gains, the candidate splits of a feature, and the total order among them.
#pragma once

#include "kernels/tree/gradient_scale.h"

namespace isoboost {

struct SplitParams {
  double lambda;
  double alpha;
  double min_child_weight;
  float gamma;
  float eta;
  uint32_t max_cat_to_onehot;  // 0: every feature tries both single categories and groups
  uint32_t max_cat_threshold;
  float max_delta_step = 0;            // 0: no limit
  const int8_t* directions = nullptr;  // each feature's monotone constraint; null if none has one
  double least_support = 0;  // the share of the root's hessian that a category in a group needs

  HOST_DEVICE bool tries_single_categories(uint32_t values) const {
    return max_cat_to_onehot == 0 || values < max_cat_to_onehot;
  }
  HOST_DEVICE bool tries_groups(uint32_t values) const {
    constexpr uint32_t kFewCategories = 8;  // any group of so few is four single splits at most
    return max_cat_to_onehot == 0 ? values > kFewCategories : values >= max_cat_to_onehot;
  }
  HOST_DEVICE double min_denominator() const { return lambda + min_child_weight; }
  HOST_DEVICE bool bounded() const { return max_delta_step > 0 || directions; }
  HOST_DEVICE int direction(int32_t feature) const { return directions ? directions[feature] : 0; }
};

// The weights that a node may take.
struct Bounds {
  float lower;
  float upper;
};

HOST_DEVICE Bounds root_bounds(const SplitParams& rule) {
  const float most = rule.max_delta_step > 0 ? rule.max_delta_step : math::infinity();
  return {-most, most};
}

// A gain must exceed the scores' rounding, which is relative, so that the units of the labels do
// not matter.
HOST_DEVICE bool exceeds_rounding(double gain, double score) { return gain > 0x1p-40 * score; }

// Equal to a cast, which AVX2 cannot do on vectors: both halves convert exactly, and one sum
// rounds.
HOST_DEVICE double to_double(int64_t x) {
  const auto bits = static_cast<uint64_t>(x);
  const auto high = math::bit_cast<double>(bits >> 32 ^ 0x4530000080000000U);
  const auto low = math::bit_cast<double>((bits & 0xffffffffU) | 0x4330000000000000U);
  return (high - (0x1p84 + 0x1p63 + 0x1p52)) + low;
}

// The split rule, applied to the integer sums of one tree.
struct SplitEvaluator {
  static constexpr double kInvalid = -1;  // real scores are not negative

  double g_unit;
  double h_unit;
  double lambda;
  double alpha;
  double min_child_weight;

  HOST_DEVICE SplitEvaluator(const SplitParams& rule, const TreeScale& scale)
      : g_unit(scale.g.unit),
        h_unit(scale.h.unit),
        lambda(rule.lambda),
        alpha(rule.alpha),
        // At least one step, since a child needs a positive hessian.
        min_child_weight(math::max(rule.min_child_weight, scale.h.unit)) {}

  HOST_DEVICE double hessian(GradSum sums) const { return to_double(sums.h) * h_unit; }

  // |G|, less the L1 penalty.
  HOST_DEVICE double thresholded_gradient(GradSum sums) const {
    return math::max(math::abs(to_double(sums.g) * g_unit) - alpha, 0.0);
  }

  HOST_DEVICE double weight(GradSum sums) const {
    if (sums.h <= 0) return 0;
    const double size = thresholded_gradient(sums) / (hessian(sums) + lambda);
    return sums.g > 0 ? 0 - size : size;
  }

  HOST_DEVICE double score(GradSum sums) const {
    return thresholded_gradient(sums) * math::abs(weight(sums));
  }

  HOST_DEVICE double weight(GradSum sums, Bounds bounds) const {
    return math::min<double>(math::max<double>(weight(sums), bounds.lower), bounds.upper);
  }

  // The score of a weight that may not be the best one. It can be negative.
  HOST_DEVICE double score_at(GradSum sums, double w) const {
    const double g = to_double(sums.g) * g_unit;
    return 0 - (2 * g * w + (hessian(sums) + lambda) * w * w + 2 * alpha * math::abs(w));
  }

  HOST_DEVICE bool can_split(GradSum sums) const { return hessian(sums) >= 2 * min_child_weight; }

  // The two children's scores together, with one division. Swapping them changes no bit.
  HOST_DEVICE double children_score(GradSum left, GradSum right) const {
    const double both = two_scores(thresholded_gradient(left), hessian(left) + lambda,
                                   thresholded_gradient(right), hessian(right) + lambda);
    return heavy_enough(left, right) ? both : kInvalid;
  }

  HOST_DEVICE bool heavy_enough(GradSum left, GradSum right) const {
    return math::min(hessian(left), hessian(right)) >= min_child_weight;
  }

  HOST_DEVICE static double two_scores(double left_g, double left_d, double right_g,
                                       double right_d) {
    return (left_g * left_g * right_d + right_g * right_g * left_d) / (left_d * right_d);
  }
};

// What max_delta_step and monotone constraints ask of one node's splits.
struct WeightConstraint {
  bool active = false;
  Bounds bounds = {};
  double parent_score = 0;
};

// What a split's pivot means.
enum class SplitKind : uint8_t {
  kThreshold,       // bins below the pivot go left
  kOneCategory,     // the bin equal to the pivot is chosen
  kLowCategories,   // bins whose CategoryOrder key is at most the pivot are chosen
  kHighCategories,  // bins whose CategoryOrder key is at least the pivot are chosen
  kEveryCategory,   // only missing values go left
};

struct Split {
  static constexpr uint32_t kOrderSpan = 1U << 17;  // above twice any bin

  GradSum left = {0, 0};
  // That of both children. Under limits or with vector leaves it is the gain, and only a gain that
  // exceeds rounding is valid.
  double score = SplitEvaluator::kInvalid;
  uint64_t pivot = 0;
  int32_t feature = 0;
  uint32_t order = 0;  // among the feature's candidates; the lowest wins a tie
  SplitKind kind = SplitKind::kThreshold;
  bool missing_left = false;
  bool inverted = false;        // the chosen categories go left, and the node's others right
  int32_t ordering_output = 0;  // see GrowingNode
};

// A total order, so the best split does not depend on the order in which candidates meet.
HOST_DEVICE bool is_better(const Split& a, const Split& b) {
  if (a.score != b.score) return a.score > b.score;
  return a.feature != b.feature ? a.feature < b.feature : a.order < b.order;
}

HOST_DEVICE void keep_better(Split& best, const Split& candidate) {
  if (is_better(candidate, best)) best = candidate;
}

// The left side of a candidate, for one output.
struct FeatureTotals {
  GradSum total;
  GradSum missing;

  // `below` sums the bins under the cut.
  HOST_DEVICE GradSum left_of_cut(GradSum below, bool missing_left) const {
    return missing_left ? below + missing : below;
  }
  // `right` sums the categories that go right.
  HOST_DEVICE GradSum left_of_set(GradSum right, bool missing_left) const {
    return missing_left ? total - right : total - right - missing;
  }
};

// A threshold without its sums and score. In a tie missing-right wins and then the lowest cut; with
// missing-left, the highest cut.
HOST_DEVICE Split cut_candidate(int32_t feature, uint32_t cut, bool missing_left) {
  return {.pivot = cut,
          .feature = feature,
          .order = missing_left ? Split::kOrderSpan - cut : cut,
          .missing_left = missing_left};
}

// The candidates of one feature at one node, scored.
struct FeatureSplits {
  SplitEvaluator evaluator;
  GradSum total;
  GradSum missing;
  int32_t feature;
  WeightConstraint constraint = {};
  int direction = 0;

  HOST_DEVICE bool has_missing() const { return !is_empty(missing); }

  HOST_DEVICE double constrained_gain(GradSum left, bool in_any_order = false) const {
    const GradSum right = total - left;
    const double left_w = evaluator.weight(left, constraint.bounds);
    const double right_w = evaluator.weight(right, constraint.bounds);
    const double left_score = evaluator.score_at(left, left_w);
    const double right_score = evaluator.score_at(right, right_w);
    const double gain = left_score + right_score - constraint.parent_score;
    const bool heavy = evaluator.heavy_enough(left, right);
    const bool ordered = in_any_order | (direction * (right_w - left_w) >= 0);
    const bool real = exceeds_rounding(gain, math::abs(left_score) + math::abs(right_score));
    return (heavy & ordered & real) ? gain : SplitEvaluator::kInvalid;
  }

  // Cut 0 parts missing from present values, between which a constraint knows no order.
  HOST_DEVICE Split scored(Split split, GradSum left) const {
    split.left = left;
    split.score = constraint.active ? constrained_gain(left, split.pivot == 0)
                                    : evaluator.children_score(left, total - left);
    return split;
  }

  // `below` sums the bins under `cut`.
  HOST_DEVICE Split threshold(GradSum below, uint32_t cut, bool missing_left) const {
    return scored(cut_candidate(feature, cut, missing_left),
                  FeatureTotals{total, missing}.left_of_cut(below, missing_left));
  }

  // Tries the cuts on either side of a bin, and adds it to `below`. Cuts around an empty bin tie,
  // so only those next to a filled one are tried, and cut 0 if a constraint may forbid its peers.
  HOST_DEVICE void pass_bin(GradSum bin_sum, uint32_t bin, uint32_t values, GradSum& below,
                            Split& best) const {
    if (is_empty(bin_sum) && (bin > 0 || direction == 0)) return;
    if (has_missing()) keep_better(best, threshold(below, bin, true));
    if (is_empty(bin_sum)) return;
    below += bin_sum;
    if (bin + 1 < values) keep_better(best, threshold(below, bin + 1, false));
  }
};

// Features of at most this many values are not worth a vector or a warp each.
constexpr uint32_t kFewValues = 4;

}  // namespace isoboost
