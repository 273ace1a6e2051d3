// Grows trees the slow way: a list of rows for each node, no subtraction, and every cut tried. It
// shares the formulas with the product; the Python tests check those against float64.
#pragma once

#include <numeric>

#include "data/bins.h"
#include "train/grower.h"

namespace isoboost {

struct NaiveNode {
  GrowingNode node;
  std::vector<int64_t> rows;
  std::vector<Sums> histogram;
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
    scale_ = choose_scale(magnitudes, plan.rule.slack());
    for (const Gradient gradient : gradients) {
      const NarrowGradient packed = scale_.narrow ? quantise_narrow(gradient, scale_) : 0;
      fixed_.push_back(scale_.narrow ? Sums{narrow_g(packed), narrow_h(packed)}
                                     : quantise_wide(gradient, scale_));
    }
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
  Split best_split(const NaiveNode& at, const Scorer& scorer) const {
    Split best;
    for (int32_t feature = 0; feature < page_.features; ++feature) {
      const FeatureBins bins = cuts_.features[feature];
      const Sums* cells = at.histogram.data() + bins.first;
      const FeatureSplits splits = {scorer, at.node.sums,
                                    bins.has_missing ? cells[bins.values] : Sums{0, 0}, feature};
      std::vector<uint64_t> keys;
      Sums below = {0, 0};
      for (uint32_t bin = 0; bin < bins.values; below += cells[bin++]) {
        if (!bins.categorical) {
          if (bin > 0) keep_better(best, splits.threshold(below, bin, false));
          keep_better(best, splits.threshold(below, bin, true));
        } else if (bins.values < plan_.rule.max_cat_to_onehot) {
          keep_better(best, splits.one_category(cells[bin], bin));
        } else {
          keys.push_back(category_key(scorer, cells[bin], bin));
        }
      }
      std::ranges::sort(keys);
      Sums low = {0, 0};
      for (uint32_t i = 0; i < keys.size(); ++i) {
        low += cells[key_bin(keys[i])];
        keep_better(best, splits.low_categories(low, keys[i], i + 1, bins.values,
                                                plan_.rule.max_cat_threshold));
      }
    }
    return best;
  }

  bool goes_right(const NaiveNode& at, const Scorer& scorer, int64_t row) const {
    const GrowingNode& node = at.node;
    const FeatureBins bins = cuts_.features[node.feature];
    const uint32_t bin = page_.bin(row, node.feature);
    if (bin == bins.values) return !node.missing_left;
    if (node.kind == SplitKind::kThreshold) return bin >= node.pivot;
    if (node.kind == SplitKind::kOneCategory) return bin == node.pivot;
    return category_key(scorer, at.histogram[bins.first + bin], bin) <= node.pivot;
  }

  void expand(size_t index) {
    NaiveNode at = std::move(nodes_[index]);
    const Scorer scorer(plan_.rule, scale_);
    for (const int64_t row : at.rows) at.node.sums += fixed_[row];
    describe(at.node, scorer, plan_.rule);
    for (const int64_t row : at.rows) leaves_[row] = at.node.value;
    if (plan_.max_depth == 0 || at.depth < plan_.max_depth) {
      at.histogram.resize(cuts_.edges.size());
      for (const int64_t row : at.rows) {
        for (int32_t feature = 0; feature < page_.features; ++feature) {
          at.histogram[cuts_.features[feature].first + page_.bin(row, feature)] += fixed_[row];
        }
      }
      if (accept_split(at.node, best_split(at, scorer), scorer, plan_.rule)) {
        at.node.left = static_cast<int32_t>(nodes_.size());
        nodes_.resize(nodes_.size() + 2, {.depth = at.depth + 1});
        for (const int64_t row : at.rows) {
          nodes_[at.node.left + goes_right(at, scorer, row)].rows.push_back(row);
        }
      }
    }
    if (index > 0) at.histogram = std::vector<Sums>();
    nodes_[index] = std::move(at);
  }

  const Cuts& cuts_;
  BinPage page_;
  GrowthPlan plan_;
  TreeScale scale_;
  std::vector<Sums> fixed_;
  std::vector<NaiveNode> nodes_;
  std::vector<float> leaves_;
};

}  // namespace isoboost
