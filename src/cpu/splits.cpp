#include "cpu/splits.h"

#include "cpu/parallel.h"

namespace isoboost::cpu {
namespace {

// One thread's working memory, with room for any feature.
struct ScanSpace {
  explicit ScanSpace(size_t size) : g(size + 1), h(size + 1), bins(size + 1), scores(size) {}

  std::vector<int64_t> g;  // g[i] and h[i] sum the first i bins that hold anything
  std::vector<int64_t> h;
  std::vector<uint32_t> bins;   // those bins
  std::vector<int64_t> scores;  // as bits, which order as valid scores do and vectorise better
  std::vector<uint64_t> keys;
};

// Scores the candidates whose left side is `extra` plus (g[i], h[i]), and returns the highest.
template <bool kLimited>
VECTORISED int64_t score_prefixes(FeatureSplits splits, Sums extra, const int64_t* g,
                                  const int64_t* h, uint32_t size, int64_t* __restrict scores) {
  int64_t highest = INT64_MIN;
  for (uint32_t i = 0; i < size; ++i) {
    const Sums left = {g[i] + extra.g, h[i] + extra.h};
    scores[i] =
        math::bit_cast<int64_t>(kLimited ? splits.limited_gain(left)
                                         : splits.scorer.children_score(left, splits.total - left));
    highest = std::max(highest, scores[i]);
  }
  return highest;
}

VECTORISED void subtract(Sums* __restrict from, const Sums* __restrict part, uint32_t size) {
  for (uint32_t i = 0; i < size; ++i) from[i] = from[i] - part[i];
}

// Cuts around an empty bin tie, so only the one that would win the tie is tried.
void scan_thresholds(const FeatureSplits& splits, const Sums* histogram, uint32_t values,
                     ScanSpace& space, Split& best) {
  int64_t* g = space.g.data();
  int64_t* h = space.h.data();
  uint32_t* bins = space.bins.data();
  int64_t* scores = space.scores.data();
  size_t filled = 0;
  Sums running = {0, 0};
  for (uint32_t bin = 0; bin < values; ++bin) {
    const Sums cell = histogram[bin];
    running += cell;
    g[filled + 1] = running.g;
    h[filled + 1] = running.h;
    bins[filled] = bin;
    filled += (cell.g | cell.h) != 0;
  }
  if (filled == 0) return;
  const auto size = static_cast<uint32_t>(filled);
  const auto may_win = [&](int64_t score) {
    return score >= 0 && math::bit_cast<double>(score) >= best.score;
  };

  // Missing values go right; the cut follows a filled bin, but cannot follow the feature's last.
  const uint32_t cuts = size - (bins[size - 1] + 1 == values);
  const auto score_all = splits.limits.active ? score_prefixes<true> : score_prefixes<false>;
  int64_t highest = score_all(splits, {0, 0}, g + 1, h + 1, cuts, scores);
  if (may_win(highest)) {
    const auto i = std::find(scores, scores + cuts, highest) - scores;
    keep_better(best, splits.threshold({g[i + 1], h[i + 1]}, bins[i] + 1, false));
  }
  if (!splits.has_missing()) return;

  // Missing values go left; the cut precedes a filled bin, or is the one that no constraint
  // forbids.
  if (splits.direction != 0) keep_better(best, splits.threshold({0, 0}, 0, true));
  highest = score_all(splits, splits.missing, g, h, size, scores);
  if (may_win(highest)) {
    uint32_t i = size - 1;
    while (scores[i] != highest) --i;
    keep_better(best, splits.threshold({g[i], h[i]}, bins[i], true));
  }
}

void scan_categories(const FeatureSplits& splits, const Sums* histogram, uint32_t values,
                     const SplitRule& rule, std::vector<uint64_t>& keys, Split& best) {
  if (values < rule.max_cat_to_onehot) {
    for (uint32_t bin = 0; bin < values; ++bin) {
      keep_better(best, splits.one_category(histogram[bin], bin));
    }
    return;
  }
  sort_categories(splits.scorer, histogram, values, keys);
  Sums low = {0, 0};
  for (uint32_t i = 0; i < values; ++i) {
    low += histogram[key_bin(keys[i])];
    keep_better(best, splits.low_categories(low, keys[i], i + 1, values, rule.max_cat_threshold));
  }
}

// The best split of node `index` among some features.
Split scan_features(const SplitSearch& search, int32_t index, int32_t begin, int32_t end,
                    ScanSpace& space) {
  const SplitRule& rule = search.job.rule;
  const GrowingNode& node = search.nodes[index];
  const Scorer scorer(rule, search.scales[node.tree]);
  if (!scorer.can_split(node.sums)) return {};
  const auto features = search.job.bins.host_features;
  const Sums* built = search.histogram(search.batch.built_slot(index));
  Sums* own = search.histogram(search.batch.slot(node, index));
  FeatureSplits splits = {scorer, node.sums, {0, 0}, 0, limits_of(node, scorer, rule.bounded())};
  Split best;
  uint32_t subtracted = features[begin].first;
  const uint32_t last = features[end - 1].first + features[end - 1].size();
  for (int32_t feature = begin; feature < end; ++feature) {
    const FeatureBins bins = features[feature];
    if (own != built && subtracted < bins.first + bins.size()) {
      constexpr uint32_t kLeastRun = 256;  // of bins, which stay in the cache until their scan
      const uint32_t until =
          std::min(std::max(bins.first + bins.size(), subtracted + kLeastRun), last);
      subtract(own + subtracted, built + subtracted, until - subtracted);
      subtracted = until;
    }
    if (!search.allowed.has(index, feature)) continue;
    const Sums* cells = own + bins.first;
    splits.missing = bins.has_missing ? cells[bins.values] : Sums{0, 0};
    splits.feature = feature;
    splits.direction = rule.direction(feature);
    if (bins.categorical) {
      scan_categories(splits, cells, bins.values, rule, space.keys, best);
    } else if (bins.values > kFewValues) {
      scan_thresholds(splits, cells, bins.values, space, best);
    } else {
      Sums below = {0, 0};
      for (uint32_t bin = 0; bin < bins.values; ++bin) {
        splits.pass_bin(cells[bin], bin, bins.values, below, best);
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
  std::vector<ScanSpace> spaces(search.threads, ScanSpace(search.job.bins.most_bins));
  std::vector<Split> found(search.nodes.size() * chunks);

  const int64_t tasks = std::ssize(search.nodes) / family * chunks;
  parallel_for(search.threads, tasks, [&](int64_t task, int thread) {
    const auto first = static_cast<int32_t>(task / chunks) * family;
    const int64_t chunk = task % chunks;
    const int32_t begin = static_cast<int32_t>(chunk) * search.chunk_size();
    const int32_t end = std::min(begin + search.chunk_size(), features);
    for (int32_t index = first; index < first + family; ++index) {
      found[index * chunks + chunk] = scan_features(search, index, begin, end, spaces[thread]);
    }
  });

  std::vector<Split> best(search.nodes.size());
  for (size_t i = 0; i < found.size(); ++i) keep_better(best[i / chunks], found[i]);
  return best;
}

}  // namespace isoboost::cpu
