#include "backend/cpu/tree/splits.h"

#include <optional>
#include <utility>

#include "base/parallel.h"

namespace isoboost::cpu {
namespace {

// One thread's working memory, with room for any feature.
struct ScanSpace {
  explicit ScanSpace(size_t size) : below(size + 1, GradSum{0, 0}), scores(size) {}

  std::vector<GradSum> below;   // below[i] sums the first i bins that hold anything
  std::vector<int64_t> scores;  // as bits, which order as valid scores do and vectorise better
  std::vector<uint64_t> keys;
};

// Scores the candidates whose left side is `extra` plus below[i], and returns the highest.
template <bool kLimited>
VECTORISED int64_t score_prefixes(FeatureSplits splits, GradSum extra, const GradSum* below,
                                  uint32_t size, int64_t* __restrict scores) {
  int64_t highest = INT64_MIN;
  for (uint32_t i = 0; i < size; ++i) {
    const GradSum left = {below[i].g + extra.g, below[i].h + extra.h};
    scores[i] = math::bit_cast<int64_t>(
        kLimited ? splits.constrained_gain(left)
                 : splits.evaluator.children_score(left, splits.total - left));
    highest = std::max(highest, scores[i]);
  }
  return highest;
}

bool is_filled(GradSum bin_sum) { return !is_empty(bin_sum); }

// Writes the running sum after each filled bin, and returns their number.
VECTORISED uint32_t sum_filled(const GradSum* __restrict bin_sums, uint32_t size,
                               GradSum* __restrict out) {
  using Both = int64_t __attribute__((vector_size(16)));
  Both running = {0, 0};
  GradSum* next = out;
#pragma GCC unroll 4
  for (size_t bin = 0; bin < size; ++bin) {
    running += math::bit_cast<Both>(bin_sums[bin]);
    memcpy(next, &running, sizeof(running));
    next += is_filled(bin_sums[bin]);
  }
  return static_cast<uint32_t>(next - out);
}

// The filled bin that has `before` others below it.
uint32_t filled_bin(const GradSum* bin_sums, uint32_t before) {
  uint32_t bin = 0;
  for (uint32_t seen = 0; (seen += is_filled(bin_sums[bin])) <= before;) ++bin;
  return bin;
}

VECTORISED void subtract(GradSum* __restrict from, const GradSum* __restrict part, uint32_t size) {
  for (uint32_t i = 0; i < size; ++i) from[i] = from[i] - part[i];
}

// Cuts around an empty bin tie, so only the one that would win the tie is tried.
void scan_thresholds(const FeatureSplits& splits, const GradSum* histogram, uint32_t values,
                     ScanSpace& space, Split& best) {
  const GradSum* below = space.below.data();
  int64_t* scores = space.scores.data();
  const uint32_t size = WIDEST(sum_filled)(histogram, values, space.below.data() + 1);
  if (size == 0) return;
  const auto may_win = [&](int64_t score) {
    return score >= 0 && math::bit_cast<double>(score) >= best.score;
  };

  // Missing values go right; the cut follows a filled bin, but cannot follow the feature's last.
  const uint32_t cuts = size - is_filled(histogram[values - 1]);
  const auto score_all =
      splits.constraint.active ? WIDEST(score_prefixes<true>) : WIDEST(score_prefixes<false>);
  int64_t highest = score_all(splits, {0, 0}, below + 1, cuts, scores);
  if (may_win(highest)) {
    const auto i = static_cast<uint32_t>(std::find(scores, scores + cuts, highest) - scores);
    keep_better(best, splits.threshold(below[i + 1], filled_bin(histogram, i) + 1, false));
  }
  if (!splits.has_missing()) return;

  // Missing values go left; the cut precedes a filled bin, or is the one that no constraint
  // forbids.
  if (splits.direction != 0) keep_better(best, splits.threshold({0, 0}, 0, true));
  highest = score_all(splits, splits.missing, below, size, scores);
  if (may_win(highest)) {
    uint32_t i = size - 1;
    while (scores[i] != highest) --i;
    keep_better(best, splits.threshold(below[i], filled_bin(histogram, i), true));
  }
}

Split scan_categories(const FeatureSplits& splits, const CategoryOrder& order,
                      const GradSum* histogram, uint32_t values, const SplitParams& rule,
                      std::vector<uint64_t>& keys) {
  Split best;
  bool tried_empty = false;  // all empty bins give the same candidate
  for (uint32_t bin = 0; rule.tries_single_categories(values) && bin < values; ++bin) {
    if (is_empty(histogram[bin]) && std::exchange(tried_empty, true)) continue;
    try_one_category(splits, histogram[bin], bin, best);
  }
  if (rule.tries_groups(values)) {
    const CategoryGroups groups = sort_categories(order, histogram, values, rule, keys);
    for (const bool high : {false, true}) {
      GradSum others = splits.total;
      for (uint32_t i = 0; i < groups.max_group_size; ++i) {
        others = others - histogram[key_bin(groups.key(high, i))];
        keep_better(best, splits.scored(groups.candidate(splits.feature, high, i), others));
      }
    }
  }
  return oriented(splits, best);
}

// The best split of node `index` among some features.
Split scan_features(const SplitSearch& search, int32_t index, int32_t begin, int32_t end,
                    ScanSpace& space) {
  const SplitParams& rule = search.job.rule;
  const GrowingNode& node = search.nodes[index];
  const SplitEvaluator evaluator(rule, search.scales[node.tree]);
  if (!evaluator.can_split(node.sums)) return {};
  const auto features = search.job.bins.host_features;
  const GradSum* built = search.histogram(search.batch.built_slot(index));
  GradSum* own = search.histogram(search.batch.slot(node, index));
  FeatureSplits splits = {
      evaluator, node.sums, {0, 0}, 0, weight_constraint_of(node, evaluator, rule.bounded())};
  Split best;
  uint32_t subtracted = features[begin].first;
  const uint32_t last = features[end - 1].first + features[end - 1].size();
  for (int32_t feature = begin; feature < end; ++feature) {
    const FeatureBins bins = features[feature];
    if (!search.of_trees.has(node.tree, feature)) continue;
    if (own != built && subtracted < bins.first + bins.size()) {
      constexpr uint32_t kLeastRun = 256;  // of bins, which stay in the cache until their scan
      subtracted = std::max(subtracted, bins.first);
      const uint32_t until =
          std::min(std::max(bins.first + bins.size(), subtracted + kLeastRun), last);
      WIDEST(subtract)(own + subtracted, built + subtracted, until - subtracted);
      subtracted = until;
    }
    if (!search.allowed.has(index, feature)) continue;
    const GradSum* bin_sums = own + bins.first;
    splits.missing = bins.has_missing ? bin_sums[bins.values] : GradSum{0, 0};
    splits.feature = feature;
    splits.direction = rule.direction(feature);
    if (bins.categorical) {
      const CategoryOrder order(rule, search.scales[node.tree], search.roots[node.tree].sums);
      keep_better(best, scan_categories(splits, order, bin_sums, bins.values, rule, space.keys));
    } else if (bins.values > kFewValues) {
      scan_thresholds(splits, bin_sums, bins.values, space, best);
    } else {
      GradSum below = {0, 0};
      for (uint32_t bin = 0; bin < bins.values; ++bin) {
        splits.pass_bin(bin_sums[bin], bin, bins.values, below, best);
      }
    }
  }
  return best;
}

}  // namespace

std::vector<Split> find_splits(const SplitSearch& search) {
  const int32_t features = search.job.bins.page.features;
  const int32_t family = search.batch.subtract ? 2 : 1;  // nodes that one task treats together
  const int64_t chunks = math::ceil_div(features, search.chunk_size());
  std::vector<std::optional<ScanSpace>> spaces(search.threads);
  std::vector<Split> found(search.nodes.size() * chunks);

  const int64_t tasks = std::ssize(search.nodes) / family * chunks;
  parallel_for(search.threads, tasks, [&](int64_t task, int thread) {
    const auto first = static_cast<int32_t>(task / chunks) * family;
    const int64_t chunk = task % chunks;
    const int32_t begin = static_cast<int32_t>(chunk) * search.chunk_size();
    const int32_t end = std::min(begin + search.chunk_size(), features);
    if (!spaces[thread]) spaces[thread].emplace(search.job.bins.most_bins);
    for (int32_t index = first; index < first + family; ++index) {
      found[index * chunks + chunk] = scan_features(search, index, begin, end, *spaces[thread]);
    }
  });

  std::vector<Split> best(search.nodes.size());
  for (size_t i = 0; i < found.size(); ++i) keep_better(best[i / chunks], found[i]);
  return best;
}

}  // namespace isoboost::cpu
