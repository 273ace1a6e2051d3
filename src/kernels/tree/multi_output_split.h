// The split search of a multi-output tree, in which all outputs of a node take the same split.
//
// A candidate's gain is the sum of the outputs' gains, added in output order, and min_child_weight
// applies to the mean of their hessians. In this search the histogram of a numeric feature holds
// prefix sums over its bins of present values. Sibling subtraction works on those unchanged.
#pragma once

#include "kernels/binning/bin_page.h"
#include "kernels/tree/node.h"

namespace isoboost {

// One candidate's score and hessians, summed over the outputs visited so far.
struct MultiOutputTally {
  double score;
  double left_hessian;
  double right_hessian;
};

// One output's entry of a node, with its histogram of one feature.
struct OutputNode {
  SplitEvaluator evaluator;
  FeatureTotals totals;
  const GradSum* bin_sums;
  Bounds bounds;

  // The sum of both children's scores within the bounds. Weights that would break the feature's
  // monotone constraint are pooled, so that the other outputs can still gain from the split.
  HOST_DEVICE double constrained_scores(GradSum left, GradSum right, int direction) const {
    const double left_w = evaluator.weight(left, bounds), right_w = evaluator.weight(right, bounds);
    const double pooled_w = evaluator.pooled_weight(totals.total, bounds);
    const bool pooled = direction * (right_w - left_w) < 0;
    return evaluator.score_at(left, pooled ? pooled_w : left_w) +
           evaluator.score_at(right, pooled ? pooled_w : right_w);
  }

  HOST_DEVICE double leaf_score(bool bounded) const {
    return bounded ? evaluator.score_at(totals.total, evaluator.weight(totals.total, bounds))
                   : free_scores({0, 0}, totals.total);
  }

  // The sum of both children's scores, without bounds on their weights. A side without hessian in
  // this output scores 0, but does not rule the split out.
  HOST_DEVICE double free_scores(GradSum left, GradSum right) const {
    return SplitEvaluator::two_scores(
        left.h > 0 ? evaluator.thresholded_gradient(left) : 0,
        left.h > 0 ? evaluator.hessian(left) + evaluator.lambda : 1,
        right.h > 0 ? evaluator.thresholded_gradient(right) : 0,
        right.h > 0 ? evaluator.hessian(right) + evaluator.lambda : 1);
  }

  HOST_DEVICE void add(MultiOutputTally& tally, GradSum left, bool bounded, int direction) const {
    const GradSum right = totals.total - left;
    tally.score += bounded ? constrained_scores(left, right, direction) : free_scores(left, right);
    tally.left_hessian += evaluator.hessian(left);
    tally.right_hessian += evaluator.hessian(right);
  }

  HOST_DEVICE GradSum left_of_cut(uint32_t cut, bool missing_left) const {
    return totals.left_of_cut(cut == 0 ? GradSum{0, 0} : bin_sums[cut - 1], missing_left);
  }
};

// A feature's categories are ordered by the leaf weights of a single output: the one that would
// gain most if every category had its own leaf. The lowest output wins a tie.
struct OrderingOutput {
  double gain = -0x1p1023;
  int32_t output = 0;
};

HOST_DEVICE OrderingOutput better_ordering(OrderingOutput a, OrderingOutput b) {
  return a.gain > b.gain || (a.gain == b.gain && a.output < b.output) ? a : b;
}

// One node of a multi-output tree, with the entries and histograms of all its outputs.
struct MultiOutputNode {
  SplitParams rule;
  const TreeScale* scales;
  int32_t outputs;
  NodeBatch batch;
  const GrowingNode* roots;
  const GrowingNode* nodes;  // of the batch
  int32_t index;             // in the batch, of the first output's entry
  const GradSum* histograms;
  int64_t total_bins;

  HOST_DEVICE int32_t index_of(int32_t output) const {
    return index + output * batch.output_step();
  }

  HOST_DEVICE OutputNode output_node(int32_t output, FeatureBins bins) const {
    const GrowingNode& node = nodes[index_of(output)];
    const GradSum* bin_sums =
        histograms + batch.slot(node, index_of(output)) * total_bins + bins.first;
    return {SplitEvaluator(rule, scales[output]),
            {node.sums, bins.has_missing ? bin_sums[bins.values] : GradSum{0, 0}},
            bin_sums,
            node.bounds};
  }

  // The node's score as a leaf, or kInvalid if it has too little hessian to split.
  HOST_DEVICE double parent_score() const {
    MultiOutputTally all = {};
    for (int32_t k = 0; k < outputs; ++k) {
      const OutputNode one = output_node(k, {});
      all.score += one.leaf_score(rule.bounded());
      all.right_hessian += one.evaluator.hessian(one.totals.total);
    }
    // A little less than twice, since the sides' hessians are rounded apart from the whole.
    const bool heavy = all.right_hessian >= 1.99 * rule.min_child_weight * outputs;
    return heavy ? all.score : SplitEvaluator::kInvalid;
  }

  HOST_DEVICE double gain(const MultiOutputTally& tally, double parent) const {
    const double least = math::min(tally.left_hessian, tally.right_hessian);
    const double gain = tally.score - parent;
    const bool heavy = least > 0 && least >= rule.min_child_weight * outputs;
    return heavy && exceeds_rounding(gain, math::abs(parent)) ? gain : SplitEvaluator::kInvalid;
  }

  // Returns the candidate with its gain as its score. left_of(output_node) must give the sums of
  // the candidate's left side for that output.
  template <class LeftOf>
  HOST_DEVICE Split scored(Split split, FeatureBins bins, double parent, LeftOf left_of) const {
    MultiOutputTally tally = {};
    // Cut 0 parts missing from present values, which have no order.
    const int direction = split.pivot == 0 ? 0 : rule.direction(split.feature);
    for (int32_t k = 0; k < outputs; ++k) {
      const OutputNode one = output_node(k, bins);
      one.add(tally, left_of(one), rule.bounded(), direction);
    }
    split.score = gain(tally, parent);
    return split;
  }

  HOST_DEVICE Split threshold(int32_t feature, FeatureBins bins, uint32_t cut, bool missing_left,
                              double parent) const {
    return scored(cut_candidate(feature, cut, missing_left), bins, parent,
                  [&](const OutputNode& one) { return one.left_of_cut(cut, missing_left); });
  }

  HOST_DEVICE OrderingOutput ordering_candidate(int32_t k, FeatureBins bins) const {
    const OutputNode one = output_node(k, bins);
    double score = 0;
    for (uint32_t bin = 0; bin < bins.values; ++bin)
      score += one.evaluator.score(one.bin_sums[bin]);
    return {score - one.evaluator.score(one.totals.total - one.totals.missing), k};
  }

  HOST_DEVICE CategoryOrder category_order(int32_t k) const {
    return {rule, scales[k], roots[k].sums};
  }

  // Improves `best` by a categorical candidate. chosen_of(output_node) must give the sums of the
  // chosen categories for that output.
  template <class ChosenOf>
  HOST_DEVICE void try_categories(Split split, FeatureBins bins, double parent, ChosenOf chosen_of,
                                  Split& best) const {
    CategoryBalance balance;
    const Split candidate = scored(split, bins, parent, [&](const OutputNode& one) {
      const GradSum left = one.totals.left_of_set(chosen_of(one), split.missing_left);
      balance.add(one.evaluator, one.totals, left, split.missing_left);
      return left;
    });
    keep_better(best, balance.oriented(candidate));
  }

  HOST_DEVICE void try_one_category(int32_t feature, FeatureBins bins, uint32_t bin, double parent,
                                    Split& best) const {
    const auto chosen_of = [&](const OutputNode& one) { return one.bin_sums[bin]; };
    try_categories(one_category_candidate(feature, bin, true), bins, parent, chosen_of, best);
    if (!bins.has_missing) return;
    try_categories(one_category_candidate(feature, bin, false), bins, parent, chosen_of, best);
  }

  // Improves `best` by group i of `groups`, which are sorted by the weights of output `ordering`.
  // `i` is below 2 * max_group_size: even numbers take from the low end, and odd from the high.
  HOST_DEVICE void try_group(int32_t feature, FeatureBins bins, const CategoryGroups& groups,
                             int32_t ordering, uint32_t i, double parent, Split& best) const {
    const bool high = i % 2;
    const uint32_t last = i / 2;
    const auto chosen_of = [&](const OutputNode& one) {
      GradSum chosen = {0, 0};
      for (uint32_t j = 0; j <= last; ++j) chosen += one.bin_sums[key_bin(groups.key(high, j))];
      return chosen;
    };
    Split split = groups.candidate(feature, high, last);
    split.ordering_output = ordering;
    try_categories(split, bins, parent, chosen_of, best);
  }

  // Returns the node's best split with `left` set to the sums of output k.
  HOST_DEVICE Split for_output(Split split, const FeatureBins* features, int32_t k) const {
    if (split.score == SplitEvaluator::kInvalid) return {};
    const FeatureBins bins = features[split.feature];
    const OutputNode one = output_node(k, bins);
    if (bins.categorical) {
      const OutputNode ordering = output_node(split.ordering_output, bins);
      const CategoryOrder order = category_order(split.ordering_output);
      GradSum right = {0, 0};
      for (uint32_t bin = 0; bin < bins.values; ++bin) {
        if (category_goes_right(split, order, ordering.bin_sums[bin], bin))
          right += one.bin_sums[bin];
      }
      split.left = one.totals.left_of_set(right, split.missing_left);
    } else {
      split.left = one.left_of_cut(static_cast<uint32_t>(split.pivot), split.missing_left);
    }
    return split;
  }
};

}  // namespace isoboost
