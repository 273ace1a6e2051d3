#include "backend/cuda/tree/split_search.cuh"

namespace isoboost::gpu {
namespace {

constexpr int kScanWarps = 4;  // and features, for each block of the threshold scan
constexpr int kScanThreads = kScanWarps * kWarp;
constexpr uint32_t kChunkBins = 256;
constexpr int32_t kMostBlocksPerNode = 512;
constexpr int32_t kScanBlocksPerSm = 32;

// A gap after every eighth bin keeps lanes that read runs of eight on different banks.
__device__ uint32_t padded(uint32_t i) { return i + i / 8; }

// Copies some bins of a feature to a warp's tile, and keeps them if they were found by subtraction.
__device__ void load_chunk(const FeatureHistogram& bin_sums, uint32_t start, uint32_t size,
                           GradSum* tile) {
  // In two halves, since the registers for all at once would halve the warps in flight.
  constexpr uint32_t kTogether = kChunkBins / kWarp / 2;
#pragma unroll 1
  for (uint32_t first = lane_id(); first < size; first += kTogether * kWarp) {
    GradSum* own = bin_sums.own + start + first;
    const GradSum* sibling = bin_sums.sibling + start + first;
    GradSum whole[kTogether] = {}, part[kTogether] = {};
#pragma unroll
    for (uint32_t k = 0; k < kTogether; ++k) {
      const bool inside = first + k * kWarp < size;
      if (inside) whole[k] = own[k * kWarp];
      if (inside && bin_sums.sibling) part[k] = sibling[k * kWarp];
    }
#pragma unroll
    for (uint32_t k = 0; k < kTogether; ++k) {
      const GradSum bin_sum = tile[padded(first) + padded(k * kWarp)] = whole[k] - part[k];
      if (first + k * kWarp < size && bin_sums.kept) own[k * kWarp] = bin_sum;
    }
  }
}

// It is right to about 36 bits. Exact division has a branch, so that no two of those overlap.
struct RoughDivision {
  __device__ double operator()(double a, double b) const {
    double inverse;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(inverse) : "d"(b));
    return a * fma(fma(-b, inverse, 1.0), inverse, inverse);
  }
};

// Of the cuts that try_cuts is given, the set of those that may be the best of the whole warp's.
// The leading words of scores order them as integers, to 20 bits.
template <bool kPlain>
__device__ uint32_t screen_cuts(const SplitEvaluator& evaluator, const GradSum* through,
                                int32_t count, GradSum left, GradSum right, double best) {
  constexpr int kMost = kChunkBins / kWarp, kTogether = 4, kSlack = 2;
  int32_t scores[kMost], top = __double2hiint(best);
#pragma unroll
  for (int first = 0; first < kMost; first += kTogether) {
    for (int i = first; i < first + kTogether; ++i) scores[i] = -1;
    if (first >= count) continue;
#pragma unroll
    for (int i = first; i < first + kTogether; ++i) {
      const GradSum moved = through[min(i, count - 1)];
      const double score =
          evaluator.children_score<!kPlain, RoughDivision>(left + moved, right - moved);
      scores[i] = i < count ? __double2hiint(score) : -1;
      top = max(top, scores[i]);
    }
  }
  const int32_t least = max(warp_max(top), kSlack) - kSlack;
  uint32_t hopeful = 0;
#pragma unroll
  for (int i = 0; i < kMost; ++i) hopeful |= uint32_t{scores[i] >= least} << i;
  return hopeful;
}

// Improves `best` by the cuts after `count` bins from `first` on. `below` sums the bins before
// those, and `through` has their running sums. An empty bin's cut ties with its neighbour's, so the
// cuts are taken in the order in which they win ties.
template <bool kPlain>
__device__ void try_cuts(const FeatureSplits& splits, const GradSum* through, uint32_t first,
                         int32_t count, GradSum below, bool missing_left, Split& best) {
  const GradSum left = FeatureTotals{splits.total, splits.missing}.left_of_cut(below, missing_left);
  const GradSum right = splits.total - left;
  uint32_t open = splits.constraint.active ? (1U << max(count, 0)) - 1
                                           : screen_cuts<kPlain>(splits.evaluator, through, count,
                                                                 left, right, best.score);
  double top = SplitEvaluator::kInvalid;
  int32_t top_at = 0;
  while (open != 0) {
    const int32_t at = missing_left ? 31 - __clz(open) : __ffs(open) - 1;
    open ^= 1U << at;
    const GradSum moved = through[at];
    if (top != SplitEvaluator::kInvalid && is_empty(moved - through[top_at])) continue;
    const double score = splits.constraint.active ? splits.constrained_gain(left + moved)
                                                  : splits.evaluator.children_score<!kPlain>(
                                                        left + moved, right - moved);
    if (score > top) top = score, top_at = at;
  }
  if (top == SplitEvaluator::kInvalid || top < best.score) return;
  Split found = cut_candidate(splits.feature, first + top_at + 1, missing_left);
  found.left = left + through[top_at];
  found.score = top;
  keep_better(best, found);
}

// Improves `best` by this lane's thresholds. A warp takes a chunk of bins at a time, and each lane
// a run of those. If `by_block` is set, the block's warps take neighbouring chunks of one feature.
template <bool kPlain>
__device__ void scan_thresholds(const FeatureSplits& splits, const FeatureHistogram& bin_sums,
                                FeatureBins bins, bool only_subtract, bool by_block, Split& best) {
  __shared__ GradSum tiles[kScanWarps][kChunkBins + kChunkBins / 8], chunk_sums[kScanWarps];
  const uint32_t warp = threadIdx.x / kWarp;
  GradSum carried = {0, 0};
  for (uint32_t done = 0; done < bins.values; done += (by_block ? kScanWarps : 1) * kChunkBins) {
    const uint32_t start = min(done + (by_block ? warp * kChunkBins : 0), bins.values);
    const uint32_t size = min(kChunkBins, bins.values - start);
    __syncwarp();  // the last chunk may still be being read
    load_chunk(bin_sums, start, size, tiles[warp]);
    __syncwarp();
    if (only_subtract) continue;

    // A power of two, so that no run has a gap within it.
    const int run_bits = size > 4 * kWarp ? 3 : size > 2 * kWarp ? 2 : size > kWarp;
    const uint32_t begin = lane_id() << run_bits, first = start + begin;
    const int32_t count = min(static_cast<int32_t>(size - begin), 1 << run_bits);
    GradSum* run = tiles[warp] + padded(begin);
    GradSum own = {0, 0};
#pragma unroll
    for (int32_t i = 0; i < kChunkBins / kWarp; ++i) {
      if (i < count) run[i] = own += run[i];
    }
    const GradSum through = warp_running_sum(own);
    GradSum below = carried + through - own;
    if (by_block) {
      if (lane_id() == kWarp - 1) chunk_sums[warp] = through;
      __syncthreads();
      for (uint32_t other = 0; other < kScanWarps; ++other) {
        if (other < warp) below += chunk_sums[other];
        carried += chunk_sums[other];
      }
      __syncthreads();
    } else if (bins.values > kChunkBins) {
      carried += from_lane(through, kWarp - 1);
    }
    // There is no cut after the last bin.
    const int32_t cuts = min(count, static_cast<int32_t>(bins.values - 1 - first));
#pragma unroll 1
    for (int missing_left = 0; missing_left <= splits.has_missing(); ++missing_left) {
      try_cuts<kPlain>(splits, run, first, cuts, below, missing_left, best);
    }
    if (first == 0 && splits.has_missing()) keep_better(best, splits.threshold({0, 0}, 0, true));
  }
}

// Some features, by their place in the search order, and the threads that take each.
struct FeatureRange {
  int32_t begin;
  int32_t end;
  int32_t threads;  // 1, a warp or a block
  int32_t blocks;   // for each node
};

struct SearchPlan {
  FeatureRange few, usual, many;

  __host__ __device__ int32_t blocks() const { return few.blocks + usual.blocks + many.blocks; }
};

// `kPlain` says that weights have no bounds and no L1 penalty.
// Mapping: each node has blocks for each range of the plan.
// Result:  the best threshold of each block's features, and those features' histograms for the
// nodes
//          that were not built.
template <bool kPlain>
KERNEL_BODY void threshold_kernel(const Growth& growth, const NodeBatch& batch,
                                  const SearchPlan& plan, const AllowedFeatures& allowed,
                                  Split* out, HeadStart /*start*/) {
  const int32_t index = blockIdx.x / plan.blocks(), part = blockIdx.x % plan.blocks();
  const int32_t before_many = plan.few.blocks + plan.usual.blocks;
  const FeatureRange range = part < plan.few.blocks ? plan.few
                             : part < before_many   ? plan.usual
                                                    : plan.many;
  const int32_t own_part = part - (part < plan.few.blocks ? 0
                                   : part < before_many   ? plan.few.blocks
                                                          : before_many);
  const int thread_bits = __ffs(range.threads) - 1;
  const int32_t step = range.blocks * kScanThreads >> thread_bits;
  int32_t place = range.begin + ((own_part * kScanThreads + threadIdx.x) >> thread_bits);
  const SearchedFeature* order = growth.job.bins.search_order;
  SearchedFeature next = order[min(place, range.end - 1)];

  const int32_t id = growth.node_at(batch, index);
  const GrowingNode node = id < 0 ? GrowingNode{} : growth.nodes[id];
  const SplitEvaluator evaluator(growth.job.rule, growth.scales[node.tree]);
  const WeightConstraint constraint =
      weight_constraint_of(node, evaluator, !kPlain && growth.job.rule.bounded());
  const int32_t end = evaluator.can_split(node.sums) ? range.end : 0;
  if (!await_earlier_kernel() || id < 0) return;

  Split best;
  for (; place < end; place += step) {
    const auto [bins, feature] = next;
    if (place + step < end) {
      next = order[place + step];
      if (range.threads == kWarp && !growth.tree_features) {
        FeatureHistogram(growth, batch, node, index, next.bins).prefetch(next.bins.size());
      }
    }
    const FeatureHistogram bin_sums(growth, batch, node, index, bins);
    const bool only_subtract = !allowed.has(index, feature);
    if (!growth.has_feature(node.tree, feature) || (only_subtract && !bin_sums.kept)) continue;
    const GradSum missing = bins.has_missing ? bin_sums.read(bins.values) : GradSum{0, 0};
    const FeatureSplits splits = {evaluator,  node.sums,
                                  missing,    feature,
                                  constraint, kPlain ? 0 : growth.job.rule.direction(feature)};
    if (range.threads == 1) {
      GradSum below = {0, 0};
      for (uint32_t bin = 0; bin < bins.values; ++bin) {
        const GradSum bin_sum = bin_sums.read(bin);
        bin_sums.keep(bin, bin_sum);
        if (!only_subtract) splits.pass_bin(bin_sum, bin, bins.values, below, best);
      }
    } else {
      scan_thresholds<kPlain>(splits, bin_sums, bins, only_subtract, range.threads > kWarp, best);
      // Every thread has read the missing values' bin.
      range.threads > kWarp ? __syncthreads() : __syncwarp();
    }
    if (bins.has_missing && (threadIdx.x & (range.threads - 1)) == 0)
      bin_sums.keep(bins.values, missing);
  }
  best = block_best<kScanWarps>(best);
  if (threadIdx.x == 0) out[int64_t{part} * batch.count + index] = best;
}

}  // namespace

Candidates find_splits(const Gpu& gpu, const Growth& growth, const NodeBatch& batch,
                       AllowedFeatures allowed, Scratch& scratch) {
  const TrainingBins& data = growth.job.bins;
  // Once the GPU is full, a block takes more features, over which its start and end are spread.
  const int32_t most = std::min(
      kMostBlocksPerNode, math::ceil_div(gpu.multiprocessors * kScanBlocksPerSm, batch.count));
  const auto range_of = [&](int32_t begin, int32_t end, int32_t threads) -> FeatureRange {
    const int32_t pieces = math::ceil_div(end - begin, kScanThreads / threads);
    return {begin, end, threads, static_cast<int32_t>(math::even_step(pieces, most))};
  };
  const int32_t numeric = data.page.features - data.categorical_count;
  const int32_t first_many = numeric - data.many_valued_count;
  const SearchPlan plan = {range_of(0, data.few_valued_count, 1),
                           range_of(data.few_valued_count, first_many, kWarp),
                           range_of(first_many, numeric, kScanThreads)};
  const int32_t per_node = plan.blocks() + data.categorical_count;
  auto* splits = scratch.take<Split>(int64_t{per_node} * batch.count);
  const int64_t blocks = int64_t{plan.blocks()} * batch.count;
  launch(gpu,
         !growth.job.rule.bounded() && growth.job.rule.alpha == 0
             ? batchable<threshold_kernel<true>, kScanThreads, 5>()
             : batchable<threshold_kernel<false>, kScanThreads, 4>(),
         {dim3(blocks), kScanThreads}, growth, batch, plan, allowed, splits,
         head_start(gpu, growth, dim3(blocks)));
  if (data.categorical_count > 0) {
    find_category_splits(gpu, growth, batch, allowed, scratch, splits + blocks);
  }
  return {splits, per_node};
}

}  // namespace isoboost::gpu
