#include "tree/forest_leaves.h"

#include <algorithm>
#include <cmath>

#include "math/special.h"
#include "objective/gradients.h"
#include "tree/node_weights.h"

namespace isoboost {
namespace {

constexpr int kMostLeafSteps = 40;

// Clips the leaves as make_child bounds them in growth, with the means of the leaves below a split
// in place of its children's weights.
void keep_monotone(const Tree& outline, std::span<const int8_t> directions,
                   std::vector<double> hessians, std::vector<double>& values) {
  const std::vector<TreeNode>& nodes = outline.nodes;
  const std::vector<int32_t> reached = parents_first(outline);
  for (size_t at = reached.size(); at-- > 0;) {
    const int32_t i = reached[at], left = nodes[i].left;
    if (nodes[i].is_leaf()) continue;
    hessians[i] = hessians[left] + hessians[left + 1];
    const double share = hessians[i] > 0 ? hessians[left] / hessians[i] : 0.5;
    values[i] = share * values[left] + (1 - share) * values[left + 1];
  }
  std::vector<std::pair<double, double>> bounds(values.size(), {-HUGE_VAL, HUGE_VAL});
  for (const int32_t i : reached) {
    const auto [lower, upper] = bounds[i];
    values[i] = std::clamp(values[i], lower, upper);
    if (nodes[i].is_leaf()) continue;
    const int32_t left = nodes[i].left;
    bounds[left] = bounds[left + 1] = bounds[i];
    const int direction = directions[nodes[i].feature];
    if (direction == 0 || !orders_values(nodes[i])) continue;
    const double middle = std::clamp((values[left] + values[left + 1]) / 2, lower, upper);
    bounds[direction > 0 ? left : left + 1].second = middle;
    bounds[direction > 0 ? left + 1 : left].first = middle;
  }
}

}  // namespace

struct ForestLeaves::Leaf {
  Sums first;  // of the round's gradients
  double value = 0;
  double last_step = 0;
  double longest_step = HUGE_VAL;
};

ForestLeaves::ForestLeaves(const ScoredMatrix& rows, const Params& params, const RoundState& state,
                           const SplitParams& rule, const RowScale& scale,
                           const Gradient* gradients)
    : rows_(rows),
      params_(params),
      state_(state),
      rule_(rule),
      objective_(find_objective(params.objective)),
      weight_unit_(scale.weight_unit),
      gradients_(gradients) {
  const int64_t height = rows.scored.rows, size = height * rows.scored.outputs;
  auto* start = rows.scratch.take<float>(size);
  rows.backend.copy(start, rows.scored.margins, size * sizeof(float));
  rows_.scored.margins = start;
  if (objective_.leaves.counts) {
    auto* counts = rows.scratch.take<Gradient>(size);
    for_each_target(objective_, objective_.leaves.counts, rows_, params, state, counts);
    first_counts_ = counts;
    for (int32_t k = 0; k < rows.scored.outputs; ++k) {
      const auto half_event = [&](float Gradient::*part) {
        const Scratch::Frame frame(rows.scratch);
        ScoredRows values = rows_.column(k).scored;
        values.labels = gradient_part(rows, counts + k * height, part);
        const double weight = weighted_sum(rows, {Term::kIsPositive, values});
        return weight > 0 ? plain_sum(rows, values.labels) / weight * weight_unit_ / 2 : 0;
      };
      half_events_.push_back({half_event(&Gradient::g), half_event(&Gradient::h)});
    }
    const bool has_offset = rows.matrix.field_size(Field::kBaseMargin) > 0;
    one_step_is_exact_ = state.round == 0 && !rows.shards.all_reduce_max(has_offset);
  }
  if (one_step_is_exact_) return;
  trial_margins_ = rows.scratch.take<float>(size);
  terms_ = rows.scratch.take<Gradient>(size);
}

std::vector<ForestLeaves::Sums> ForestLeaves::sum_by_leaf(const OutputLeaves& tree,
                                                          const Gradient* column) const {
  Scratch& scratch = rows_.scratch;
  const Scratch::Frame frame(scratch);
  const LeafFit fit = {.gradients = {column, rows_.scored.rows, 1},
                       .leaves = tree.leaves,
                       .nodes = tree.nodes,
                       .magnitudes = scratch.take_zeroed<GradientMagnitudes>(1),
                       .scales = scratch.take_zeroed<TreeScale>(1),
                       .sums = scratch.take_zeroed<GradSum>(tree.nodes)};
  sum_leaves(rows_.backend, rows_.shards, fit);
  const TreeScale scale = download(rows_.backend, fit.scales, 1)[0];
  std::vector<Sums> sums;
  for (const GradSum& own : download(rows_.backend, fit.sums, fit.nodes)) {
    sums.push_back({to_double(own.g) * scale.g.unit, to_double(own.h) * scale.h.unit});
  }
  return sums;
}

void ForestLeaves::add_to(float* column, const OutputLeaves& tree,
                          const std::vector<float>& values) const {
  const Buffer<float> uploaded = upload(rows_.backend, values);
  rows_.backend.run_leaf_pass(LeafPass::kAddToMargins,
                              {.gradients = {nullptr, rows_.scored.rows, 1},
                               .leaves = tree.leaves,
                               .nodes = tree.nodes,
                               .values = uploaded.data(),
                               .margins = column});
}

// A leaf without events has its minimum at infinity, which would outvote all other trees. It is
// given half an event, once.
double ForestLeaves::ratio_step(Sums counts, int32_t output, bool is_first) const {
  if (counts.g > 0 && counts.h > 0) return math::log(counts.g / counts.h);
  const Sums half = half_events_[output];
  if (is_first && counts.h > 0 && half.g > 0) return -math::log1p(counts.h / half.g);
  return is_first && counts.g > 0 && half.h > 0 ? math::log1p(counts.g / half.h) : 0;
}

double ForestLeaves::newton_step(Sums sums, const Leaf& leaf) const {
  constexpr double kDamping = 0.75;         // a whole step of the squared log loss can land on -1
  if (sums.h <= 0) return -leaf.value / 4;  // the last step went to where the link is flat
  const double step = -kDamping * sums.g / sums.h;
  if (objective_.task != Task::kSurvival) return step;
  // As in ratio_step, a leaf whose rows are all censored stops half an event short.
  return std::abs(sums.g) <= weight_unit_ / 2 ? 0 : std::clamp(step, -1.0, 1.0);
}

bool ForestLeaves::advance(std::span<Leaf> leaves, std::span<const Sums> sums, int32_t output,
                           bool is_first) const {
  double largest_step = 0, largest_value = 0;  // squared, and weighted by the hessian
  for (size_t i = 0; i < leaves.size(); ++i) {
    Leaf& leaf = leaves[i];
    const double step =
        first_counts_ ? ratio_step(sums[i], output, is_first) : newton_step(sums[i], leaf);
    // A change of direction shows that the minimum lies within the last step.
    leaf.longest_step =
        step * leaf.last_step < 0 ? std::abs(leaf.last_step) / 2 : 2 * leaf.longest_step;
    leaf.last_step = std::clamp(step, -leaf.longest_step, leaf.longest_step);
    leaf.value += leaf.last_step;
    largest_step = std::max(largest_step, leaf.first.h * leaf.last_step * leaf.last_step);
    largest_value = std::max(largest_value, leaf.first.h * leaf.value * leaf.value);
  }
  return largest_step <= 0x1p-26 * largest_value;
}

void ForestLeaves::score(std::span<const OutputLeaves> trees,
                         std::span<const std::vector<Leaf>> leaves) {
  const int64_t height = rows_.scored.rows;
  rows_.backend.copy(trial_margins_, rows_.scored.margins, height * trees.size() * sizeof(float));
  for (size_t k = 0; k < trees.size(); ++k) {
    std::vector<float> values;
    for (const Leaf& leaf : leaves[k]) values.push_back(static_cast<float>(leaf.value));
    add_to(trial_margins_ + k * height, trees[k], values);
  }
  ScoredMatrix trial = rows_;
  trial.scored.margins = trial_margins_;
  for_each_target(objective_, first_counts_ ? objective_.leaves.counts : objective_.gradients,
                  trial, params_, state_, terms_);
}

// The penalties shrink a leaf by the factor by which they would shrink its Newton step.
std::vector<float> ForestLeaves::finish(const OutputLeaves& tree,
                                        std::span<const Leaf> leaves) const {
  const Bounds bounds = root_bounds(rule_);
  std::vector<double> values, hessians;
  for (const Leaf& leaf : leaves) {
    const auto [g, h] = leaf.first;
    const double l1 = rule_.alpha > 0 ? 1 - rule_.alpha / std::max(std::abs(g), rule_.alpha) : 1;
    const double l2 = h > 0 ? h / (h + rule_.lambda) : 0;
    values.push_back(std::clamp<double>(leaf.value * l1 * l2, bounds.lower, bounds.upper));
    hessians.push_back(h);
  }
  if (rule_.directions) {
    keep_monotone(*tree.outline, download(rows_.backend, rule_.directions, rows_.matrix.columns()),
                  hessians, values);
  }
  std::vector<float> shrunk(values.size());
  std::ranges::transform(values, shrunk.begin(),
                         [&](double value) { return static_cast<float>(value) * rule_.eta; });
  return shrunk;
}

std::vector<std::vector<float>> ForestLeaves::fit(std::span<const OutputLeaves> trees,
                                                  float* margins) {
  const int64_t height = rows_.scored.rows;
  const int32_t outputs = rows_.scored.outputs;
  std::vector<std::vector<Leaf>> leaves(outputs);
  bool settled = true;
  for (int32_t k = 0; k < outputs; ++k) {
    std::vector<Sums> sums = sum_by_leaf(trees[k], gradients_ + k * height);
    for (const Sums first : sums) leaves[k].push_back({first});
    if (first_counts_) sums = sum_by_leaf(trees[k], first_counts_ + k * height);
    settled &= advance(leaves[k], sums, k, true) || one_step_is_exact_;
  }
  for (int steps = 1; !settled && steps < kMostLeafSteps; ++steps) {
    score(trees, leaves);
    settled = true;
    for (int32_t k = 0; k < outputs; ++k) {
      settled &= advance(leaves[k], sum_by_leaf(trees[k], terms_ + k * height), k, false);
    }
  }
  std::vector<std::vector<float>> values;
  for (int32_t k = 0; k < outputs; ++k) {
    add_to(margins + k * height, trees[k], values.emplace_back(finish(trees[k], leaves[k])));
  }
  return values;
}

}  // namespace isoboost
