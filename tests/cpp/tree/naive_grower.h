// Grows trees the slow way: a list of rows for each node, no subtraction, and every cut tried. It
// shares the formulas with the product; the Python tests check those against float64.
#pragma once

#include <numeric>
#include <optional>

#include "binning/bins.h"
#include "tree/grower.h"

namespace isoboost {

struct NaiveNode {
  GrowingNode node;
  std::vector<int64_t> rows;
  std::vector<GradSum> histogram;
  int32_t depth = 0;
};

class NaiveGrower {
 public:
  NaiveGrower(const Bins& bins, const GrowthPlan& plan, std::span<const Gradient> gradients)
      : cuts_(bins.cuts()), page_(bins.page(*open_cpu(1))), plan_(plan), leaves_(gradients.size()) {
    GradientMagnitudes magnitudes = {};
    for (const Gradient gradient : gradients) {
      ++magnitudes.g.count[magnitude_class(gradient.g)];
      ++magnitudes.h.count[magnitude_class(gradient.h)];
    }
    scale_ = choose_scale(magnitudes, plan.rule.min_denominator(), plan.rule.pairwise);
    for (const Gradient gradient : gradients) {
      const NarrowGradient packed = scale_.narrow ? quantise_narrow(gradient, scale_) : 0;
      fixed_.push_back(scale_.narrow ? GradSum{narrow_g(packed), narrow_h(packed)}
                                     : quantise_wide(gradient, scale_));
    }
    order_.emplace(plan.rule, scale_, std::accumulate(fixed_.begin(), fixed_.end(), GradSum{0, 0}));
    nodes_.emplace_back().rows.resize(gradients.size());
    std::iota(nodes_[0].rows.begin(), nodes_[0].rows.end(), 0);
    for (size_t i = 0; i < nodes_.size(); ++i) expand(i);
  }

  bool narrow() const { return scale_.narrow; }
  // Level by level; only the root keeps its histogram.
  const std::vector<NaiveNode>& nodes() const { return nodes_; }
  // Each row's leaf value.
  const std::vector<float>& leaves() const { return leaves_; }

 private:
  Split best_split(const NaiveNode& at, const SplitEvaluator& evaluator) const {
    Split best;
    for (int32_t feature = 0; feature < page_.features; ++feature) {
      const FeatureBins bins = cuts_.features[feature];
      const GradSum* bin_sums = at.histogram.data() + bins.first;
      const FeatureSplits splits = {evaluator, at.node.sums,
                                    bins.has_missing ? bin_sums[bins.values] : GradSum{0, 0},
                                    feature};
      if (bins.categorical) {
        keep_better(best, best_categories(splits, bin_sums, bins.values));
        continue;
      }
      GradSum below = {0, 0};
      for (uint32_t bin = 0; bin < bins.values; below += bin_sums[bin++]) {
        if (bin > 0) keep_better(best, splits.threshold(below, bin, false));
        keep_better(best, splits.threshold(below, bin, true));
      }
    }
    return best;
  }

  Split best_categories(const FeatureSplits& splits, const GradSum* bin_sums,
                        uint32_t values) const {
    Split best;
    std::vector<uint64_t> keys;
    for (uint32_t bin = 0; bin < values; ++bin) {
      if (plan_.rule.tries_single_categories(values))
        try_one_category(splits, bin_sums[bin], bin, best);
      if (plan_.rule.tries_groups(values)) keys.push_back(order_->key(bin_sums[bin], bin));
    }
    std::erase(keys, CategoryOrder::kUngrouped);
    std::ranges::sort(keys);
    const CategoryGroups groups(keys.data(), keys.size(), values, plan_.rule);
    for (const bool high : {false, true}) {
      for (uint32_t last = 0; last < groups.max_group_size; ++last) {
        GradSum chosen = {0, 0};
        for (uint32_t i = 0; i <= last; ++i) chosen += bin_sums[key_bin(groups.key(high, i))];
        keep_better(best, splits.scored(groups.candidate(splits.feature, high, last),
                                        splits.total - chosen));
      }
    }
    return oriented(splits, best);
  }

  bool goes_right(const NaiveNode& at, int64_t row) const {
    const GrowingNode& node = at.node;
    const FeatureBins bins = cuts_.features[node.feature];
    const uint32_t bin = page_.bin(row, node.feature);
    if (bin == bins.values) return !node.missing_left;
    if (node.kind == SplitKind::kThreshold) return bin >= node.pivot;
    const GradSum category = at.histogram[bins.first + bin];
    if (is_empty(category)) return node.kind == SplitKind::kEveryCategory;
    return category_goes_right(node, *order_, category, bin);
  }

  void expand(size_t index) {
    NaiveNode at = std::move(nodes_[index]);
    const SplitEvaluator evaluator(plan_.rule, scale_);
    for (const int64_t row : at.rows) at.node.sums += fixed_[row];
    set_node_weight(at.node, evaluator, plan_.rule);
    for (const int64_t row : at.rows) leaves_[row] = at.node.value;
    if (plan_.max_depth == 0 || at.depth < plan_.max_depth) {
      at.histogram.resize(cuts_.edges.size());
      for (const int64_t row : at.rows) {
        for (int32_t feature = 0; feature < page_.features; ++feature) {
          at.histogram[cuts_.features[feature].first + page_.bin(row, feature)] += fixed_[row];
        }
      }
      const double to_beat = score_to_beat(at.node, evaluator, plan_.rule);
      if (accept_split(at.node, best_split(at, evaluator), to_beat, plan_.rule)) {
        at.node.left = static_cast<int32_t>(nodes_.size());
        nodes_.resize(nodes_.size() + 2, {.depth = at.depth + 1});
        for (const int64_t row : at.rows) {
          nodes_[at.node.left + goes_right(at, row)].rows.push_back(row);
        }
      }
    }
    if (index > 0) at.histogram = std::vector<GradSum>();
    nodes_[index] = std::move(at);
  }

  const Cuts& cuts_;
  BinPage page_;
  GrowthPlan plan_;
  TreeScale scale_;
  std::vector<GradSum> fixed_;
  std::optional<CategoryOrder> order_;
  std::vector<NaiveNode> nodes_;
  std::vector<float> leaves_;
};

}  // namespace isoboost
