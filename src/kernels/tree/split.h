// Leaf weights, gains, the candidate splits of a feature, and the total order among them.
#pragma once

#include "kernels/tree/gradient_scale.h"

namespace isoboost {

// The training parameters that decide splits and leaf weights.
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
  bool pairwise = false;     // the gradients are sums over pairs of rows; see choose_scale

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

// The interval that a node's weight must lie in, under max_delta_step and monotone constraints.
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

// Equals static_cast<double>(x), which AVX2 cannot do on vectors. Each 32-bit half converts
// exactly, and only their sum rounds.
HOST_DEVICE double to_double(int64_t x) {
#ifdef __CUDA_ARCH__
  return static_cast<double>(x);
#else
  const auto bits = static_cast<uint64_t>(x);
  const auto high = math::bit_cast<double>(bits >> 32 ^ 0x4530000080000000U);
  const auto low = math::bit_cast<double>((bits & 0xffffffffU) | 0x4330000000000000U);
  return (high - (0x1p84 + 0x1p63 + 0x1p52)) + low;
#endif
}

struct ExactDivision {
  HOST_DEVICE double operator()(double a, double b) const { return a / b; }
};

// Computes leaf weights and scores from the integer sums of one tree. G and H below are a node's
// sums of gradients and hessians, in real units. A split's gain is its children's scores minus its
// parent's.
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

  // The magnitude of G after L1 soft thresholding: T = max(|G| - alpha, 0). A caller that knows
  // alpha to be 0 may say so, here and below.
  template <bool kL1 = true>
  HOST_DEVICE double thresholded_gradient(GradSum sums) const {
    const double size = math::abs(to_double(sums.g) * g_unit);
    return kL1 ? math::max(size - alpha, 0.0) : size;
  }

  // The best leaf weight, -sign(G) T / (H + lambda), or 0 if H is not positive.
  HOST_DEVICE double weight(GradSum sums) const {
    if (sums.h <= 0) return 0;
    const double size = thresholded_gradient(sums) / (hessian(sums) + lambda);
    return sums.g > 0 ? 0 - size : size;
  }

  // The score at the best weight, T^2 / (H + lambda).
  HOST_DEVICE double score(GradSum sums) const {
    return thresholded_gradient(sums) * math::abs(weight(sums));
  }

  HOST_DEVICE double weight(GradSum sums, Bounds bounds) const {
    return math::min<double>(math::max<double>(weight(sums), bounds.lower), bounds.upper);
  }

  // The score at any weight w: -(2 G w + (H + lambda) w^2 + 2 alpha |w|). It can be negative.
  HOST_DEVICE double score_at(GradSum sums, double w) const {
    const double g = to_double(sums.g) * g_unit;
    return 0 - (2 * g * w + (hessian(sums) + lambda) * w * w + 2 * alpha * math::abs(w));
  }

  // The best weight for two children that a monotone constraint holds equal. Each pays its own
  // penalties.
  HOST_DEVICE double pooled_weight(GradSum both, Bounds bounds) const {
    SplitEvaluator pair = *this;
    pair.lambda *= 2;
    pair.alpha *= 2;
    return pair.weight(both, bounds);
  }

  HOST_DEVICE bool can_split(GradSum sums) const { return hessian(sums) >= 2 * min_child_weight; }

  // The sum of the children's scores, or kInvalid if either has less hessian than min_child_weight.
  template <bool kL1 = true, class Divide = ExactDivision>
  HOST_DEVICE double children_score(GradSum left, GradSum right) const {
    const double both =
        two_scores<Divide>(thresholded_gradient<kL1>(left), hessian(left) + lambda,
                           thresholded_gradient<kL1>(right), hessian(right) + lambda);
    return heavy_enough(left, right) ? both : kInvalid;
  }

  HOST_DEVICE bool heavy_enough(GradSum left, GradSum right) const {
    const double left_weight = hessian(left), right_weight = hessian(right);
    return (left_weight >= min_child_weight) & (right_weight >= min_child_weight);
  }

  // Returns left_g^2 / left_d + right_g^2 / right_d with one division. Swapping the sides changes
  // no bit.
  template <class Divide = ExactDivision>
  HOST_DEVICE static double two_scores(double left_g, double left_d, double right_g,
                                       double right_d) {
    return Divide()(left_g * left_g * right_d + right_g * right_g * left_d, left_d * right_d);
  }
};

// The bounds that max_delta_step and monotone constraints put on the weights of a node's children,
// and the node's own score within those bounds.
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

// A candidate split of one node. The default is invalid, and loses to any valid candidate.
struct Split {
  static constexpr uint32_t kOrderSpan = 1U << 17;  // above twice any bin

  GradSum left = {0, 0};
  // The sum of the children's scores. Under a WeightConstraint or in a multi-output tree it is the
  // gain instead, and only a gain that exceeds rounding is valid.
  double score = SplitEvaluator::kInvalid;
  uint64_t pivot = 0;
  int32_t feature = 0;
  uint32_t order = 0;  // among the feature's candidates; the lowest wins a tie
  SplitKind kind = SplitKind::kThreshold;
  bool missing_left = false;
  bool inverted = false;  // the chosen categories go left, and the node's others right
  uint8_t unused = 0;     // as padding, a GPU would leave it unwritten and then read it in a word
  // In a multi-output tree, the output whose leaf weights order the categories.
  int32_t ordering_output = 0;
};

// A total order, so the best split does not depend on the order in which candidates are compared.
HOST_DEVICE bool is_better(const Split& a, const Split& b) {
  if (a.score != b.score) return a.score > b.score;
  return a.feature != b.feature ? a.feature < b.feature : a.order < b.order;
}

HOST_DEVICE void keep_better(Split& best, const Split& candidate) {
  if (is_better(candidate, best)) best = candidate;
}

// One output's sums over all rows of a node, and over the rows that miss one feature. They complete
// the left side of a candidate.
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

// The candidate that sends the bins below `cut` left, without its sums and score. Among equal
// scores, sending missing values right wins, with the lowest cut. If they go left, the highest cut
// wins.
HOST_DEVICE Split cut_candidate(int32_t feature, uint32_t cut, bool missing_left) {
  return {.pivot = cut,
          .feature = feature,
          .order = missing_left ? Split::kOrderSpan - cut : cut,
          .missing_left = missing_left};
}

// Scores the candidates of one feature at one node of a single-output tree.
struct FeatureSplits {
  SplitEvaluator evaluator;
  GradSum total;
  GradSum missing;
  int32_t feature;
  WeightConstraint constraint = {};
  int direction = 0;  // the feature's monotone constraint: -1, 0 or 1

  HOST_DEVICE bool has_missing() const { return !is_empty(missing); }

  // The gain with both weights clipped to the bounds. It is kInvalid if a child is too light, if
  // the gain is only rounding or, unless `in_any_order`, if the weights break the monotone
  // constraint.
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

  // Returns the candidate with its sums and score. Cut 0 separates missing from present values,
  // which have no order, so it is exempt from the monotone constraint.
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

  // One step of a scan over the bins: tries the cut before `bin` with missing values on the left,
  // adds the bin to `below`, then tries the cut after it with missing values on the right. Empty
  // bins are skipped, since their cuts tie with a neighbour's. Cut 0 is the exception under a
  // monotone constraint, which may forbid the cuts that it ties with.
  HOST_DEVICE void pass_bin(GradSum bin_sum, uint32_t bin, uint32_t values, GradSum& below,
                            Split& best) const {
    if (is_empty(bin_sum) && (bin > 0 || direction == 0)) return;
    if (has_missing()) keep_better(best, threshold(below, bin, true));
    if (is_empty(bin_sum)) return;
    below += bin_sum;
    if (bin + 1 < values) keep_better(best, threshold(below, bin + 1, false));
  }
};

// A feature of at most this many bins of values is searched serially, not by a vector or a warp.
constexpr uint32_t kFewValues = 4;

}  // namespace isoboost
