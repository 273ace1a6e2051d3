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
VECTORISED int64_t score_prefixes(Scorer scorer, Sums total, Sums extra, const int64_t* g,
                                  const int64_t* h, uint32_t size, int64_t* __restrict scores) {
  int64_t highest = INT64_MIN;
  for (uint32_t i = 0; i < size; ++i) {
    const Sums left = {g[i] + extra.g, h[i] + extra.h};
    scores[i] = math::bit_cast<int64_t>(scorer.children_score(left, total - left));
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
  int64_t highest = score_prefixes(splits.scorer, splits.total, {0, 0}, g + 1, h + 1, cuts, scores);
  if (may_win(highest)) {
    const auto i = std::find(scores, scores + cuts, highest) - scores;
    keep_better(best, splits.threshold({g[i + 1], h[i + 1]}, bins[i] + 1, false));
  }
  if (!splits.has_missing()) return;

  // Missing values go left; the cut precedes a filled bin.
  highest = score_prefixes(splits.scorer, splits.total, splits.missing, g, h, size, scores);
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
  keys.resize(values);
  for (uint32_t bin = 0; bin < values; ++bin) {
    keys[bin] = category_key(splits.scorer, histogram[bin], bin);
  }
  std::ranges::sort(keys);
  Sums low = {0, 0};
  for (uint32_t i = 0; i < values; ++i) {
    low += histogram[key_bin(keys[i])];
    keep_better(best, splits.low_categories(low, keys[i], i + 1, values, rule.max_cat_threshold));
  }
}

}  // namespace

std::vector<Split> find_splits(const TreeJob& job, const NodeBatch& batch,
                               std::span<const GrowingNode> nodes, const TreeScale* scales,
                               Sums* histograms, int threads) {
  constexpr int32_t kTaskFeatures = 16;
  const auto features = job.bins.host_features;
  const int32_t family = batch.subtract ? 2 : 1;  // nodes that one task treats together
  const int64_t chunks = math::ceil_div<int64_t>(std::ssize(features), kTaskFeatures);
  std::vector<ScanSpace> spaces(threads, ScanSpace(job.bins.most_bins));
  std::vector<Split> found(nodes.size() * chunks);

  parallel_for(threads, std::ssize(nodes) / family * chunks, [&](int64_t task, int thread) {
    const auto first = static_cast<int32_t>(task / chunks) * family;
    const int64_t chunk = task % chunks;
    const int32_t begin = static_cast<int32_t>(chunk) * kTaskFeatures;
    const int32_t end = std::min(begin + kTaskFeatures, job.bins.page.features);
    const Sums* built = histograms + int64_t{batch.built_slot(first)} * job.bins.total_bins;
    for (int32_t index = first; index < first + family; ++index) {
      const GrowingNode& node = nodes[index];
      const Scorer scorer(job.rule, scales[node.tree]);
      if (!scorer.can_split(node.sums)) continue;
      Sums* own = histograms + int64_t{batch.slot(node, index)} * job.bins.total_bins;
      Split best;
      for (int32_t feature = begin; feature < end; ++feature) {
        const FeatureBins bins = features[feature];
        Sums* cells = own + bins.first;
        if (own != built) subtract(cells, built + bins.first, bins.size());
        const FeatureSplits splits = {scorer, node.sums,
                                      bins.has_missing ? cells[bins.values] : Sums{0, 0}, feature};
        if (bins.categorical) {
          scan_categories(splits, cells, bins.values, job.rule, spaces[thread].keys, best);
        } else {
          scan_thresholds(splits, cells, bins.values, spaces[thread], best);
        }
      }
      found[index * chunks + chunk] = best;
    }
  });

  std::vector<Split> best(nodes.size());
  for (size_t i = 0; i < found.size(); ++i) keep_better(best[i / chunks], found[i]);
  return best;
}

}  // namespace isoboost::cpu
