// A block sums a group of features for some rows of one node in shared memory, then adds the result
// to the node's histogram.
//
// Shared memory holds planes of 32-bit words, each laid out [bin][column]. A lane reads four
// features of one row, and the rows of a warp visit their four in rotated order, so with 32 columns
// every lane has its own bank whatever the bins are. A group narrower than the columns is held
// several times over.
#include <cub/block/block_scan.cuh>

#include "cuda/growth.cuh"
#include "cuda/warp.cuh"

namespace isoboost::gpu {
namespace {

constexpr int kThreads = 1024;  // and the most nodes for one launch
constexpr int kLaneFeatures = 4;
constexpr int kUnroll = 4;
// Clearing and flushing shared memory costs about as much as this many rows.
constexpr uint32_t kFlushCost = 1024;
constexpr int64_t kLeastShare = 1024;

struct SharedLayout {
  int width;        // features in a group
  int columns;      // a multiple of the width
  uint32_t window;  // bins held; any beyond go straight to global memory
  int planes;       // 4 if the wide tier can take one pass, else 2

  __host__ __device__ int plane_words() const { return columns * window; }
};

// One tree's rows, as a node lists them.
struct RowReader {
  const ListedRow* list;  // null at a root, whose places are [tree][row]
  uint32_t tree_start;
  const NarrowGradient* narrow;
  const Gradient* floats;  // of this tree
};

// A tier adds a row to a cell's words, and reads a cell's sums back: half 0 is g, and 1 is h.
struct NarrowTier {
  using Loaded = NarrowGradient;
  static constexpr bool kListsGradients = true;
  int plane;

  __device__ Loaded load(const RowReader& /*rows*/, ListedRow listed) const {
    return listed.gradient;
  }
  __device__ Sums convert(Loaded packed) const { return {narrow_g(packed), narrow_h(packed)}; }
  __device__ void add(uint32_t* cell, Sums row) const {
    atomicAdd(cell, static_cast<uint32_t>(row.g));
    atomicAdd(cell + plane, static_cast<uint32_t>(row.h));
  }
  __device__ int64_t take(uint32_t* cell, int half) const {
    const uint32_t word = cell[half * plane];
    cell[half * plane] = 0;
    return half == 0 ? int64_t{static_cast<int32_t>(word)} : int64_t{word};
  }
};

// Each sum is two words. With two planes, a pass takes only one half.
template <bool kBothHalves>
struct WideTier {
  using Loaded = Gradient;
  static constexpr bool kListsGradients = false;
  int plane;
  int only_half;
  TreeScale scale;

  __device__ Loaded load(const RowReader& rows, ListedRow listed) const {
    return rows.floats[listed.row];
  }
  __device__ Sums convert(Loaded gradient) const {
    const Sums row = quantise_wide(gradient, scale);
    if (kBothHalves) return row;
    return only_half == 0 ? Sums{row.g, 0} : Sums{0, row.h};
  }
  __device__ void add_half(uint32_t* cell, int64_t value) const {
    add_in_halves(cell, cell + plane, value);
  }
  __device__ void add(uint32_t* cell, Sums row) const {
    if (!kBothHalves) return add_half(cell, row.g | row.h);
    add_half(cell, row.g);
    add_half(cell + 2 * plane, row.h);
  }
  __device__ int64_t take(uint32_t* cell, int half) const {
    if (!kBothHalves && half != only_half) return 0;
    cell += kBothHalves ? 2 * half * plane : 0;
    const int64_t sum = joined_halves(cell[0], cell[plane]);
    cell[0] = cell[plane] = 0;
    return sum;
  }
};

// The part of a node's histogram that one group of features fills.
struct Target {
  const BinPage& page;
  int32_t first_feature;
  Sums* histogram;
};

template <class Bin, class Tier>
__device__ void add_rows(const Target& target, const SharedLayout& layout, const Tier& tier,
                         const RowReader& rows, ListRange range, uint32_t* cells) {
  using Word = std::conditional_t<sizeof(Bin) == 1, uint32_t, uint64_t>;
  const int row_lanes = layout.width / kLaneFeatures;
  const uint32_t step = kThreads / row_lanes;
  const int32_t feature = target.first_feature + threadIdx.x % row_lanes * kLaneFeatures;
  const auto* words = reinterpret_cast<const Word*>(static_cast<const Bin*>(target.page.data) +
                                                    target.page.index(0, feature));
  const int64_t row_words = target.page.tile_width / kLaneFeatures;
  const int rotation = lane_id() / 8;
  cells += lane_id() * kLaneFeatures & (layout.columns - 1);

  // Places past the end repeat the last row, so that the loads need no test.
  const auto read = [&](uint32_t place) -> ListedRow {
    place = min(place, range.end - 1);
    if (rows.list) return Tier::kListsGradients ? rows.list[place] : ListedRow{rows.narrow[place]};
    return {place - rows.tree_start, Tier::kListsGradients ? rows.narrow[place] : 0};
  };
  uint32_t first = range.begin + threadIdx.x / row_lanes;
  Word bins[kUnroll];
  typename Tier::Loaded gradients[kUnroll];
  ListedRow listed[kUnroll];
  // Three stages overlap: one batch is added while the next one's bins load, and the list after it.
  const auto advance = [&](uint32_t list_from) {
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      bins[u] = __ldg(words + listed[u].row * row_words);
      gradients[u] = tier.load(rows, listed[u]);
      listed[u] = read(list_from + u * step);
    }
  };
  if (first >= range.end) return;
#pragma unroll
  for (int u = 0; u < kUnroll; ++u) listed[u] = read(first + u * step);
  advance(first + kUnroll * step);

  for (; first < range.end; first += kUnroll * step) {
    Word held_bins[kUnroll];
    typename Tier::Loaded held_gradients[kUnroll];
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) held_bins[u] = bins[u], held_gradients[u] = gradients[u];
    if (first + kUnroll * step < range.end) advance(first + 2 * kUnroll * step);
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      if (first + u * step >= range.end) break;
      const Sums row = tier.convert(held_gradients[u]);
#pragma unroll
      for (int k = 0; k < kLaneFeatures; ++k) {
        const int place = (k + rotation) % kLaneFeatures;
        const uint32_t bin = static_cast<Bin>(held_bins[u] >> place * 8 * sizeof(Bin));
        if (sizeof(Bin) == 1 || bin < layout.window) {
          tier.add(cells + bin * layout.columns + place, row);
        } else {
          Sums* cell = target.histogram + target.page.feature_bins[feature + place].first + bin;
          add_shared(&cell->g, row.g);
          add_shared(&cell->h, row.h);
        }
      }
    }
  }
}

// Moves the cells into the histogram, leaving them zero. Four neighbouring threads take both halves
// of two bins, which is one sector of global memory.
template <class Tier>
__device__ void flush(const Target& target, const SharedLayout& layout, const Tier& tier,
                      uint32_t* cells) {
  const int half = threadIdx.x % 2;
  const int column = threadIdx.x / 4 & (layout.columns - 1);
  const int32_t feature = target.first_feature + (column & (layout.width - 1));
  const bool is_padding = feature >= target.page.features;
  const FeatureBins bins = is_padding ? FeatureBins{0, 1} : target.page.feature_bins[feature];
  const uint32_t size = min(bins.size(), layout.window);
  const uint32_t step = kThreads / 2 / layout.columns;
  auto* out = reinterpret_cast<int64_t*>(target.histogram + bins.first) + half;
  const uint32_t first = threadIdx.x / (4 * layout.columns) * 2 + threadIdx.x / 2 % 2;
  const uint32_t passes = math::ceil_div(size, step);
  // Blocks start at different bins, so that they do not queue for the same addresses.
  for (uint32_t i = 0, pass = blockIdx.x % passes; i < passes; ++i, ++pass) {
    if (pass == passes) pass = 0;
    const uint32_t bin = first + pass * step;
    if (bin >= size) continue;
    const int64_t sum = tier.take(cells + bin * layout.columns + column, half);
    if (!is_padding) add_shared(out + 2 * bin, sum);
  }
}

template <class Bin, class Tier>
__device__ void add_and_flush(const Target& target, const SharedLayout& layout, const Tier& tier,
                              const RowReader& rows, ListRange range, uint32_t* cells) {
  add_rows<Bin>(target, layout, tier, rows, range, cells);
  __syncthreads();
  flush(target, layout, tier, cells);
  __syncthreads();
}

// The nodes of one launch, by their place among those to build.
struct WorkList {
  uint32_t cost_end[kThreads];  // running
  uint32_t list_begin[kThreads];
  uint16_t tree[kThreads];
};

// Mapping:  the rows of all nodes, once for each group of features, are laid end to end, and each
//           block takes an equal share.
// Requires: the nodes' slots are zero.
// Result:   integer sums, the same for any layout or launch shape.
template <class Bin, bool kFourPlanes>
__global__ void __launch_bounds__(kThreads, 1)
    histogram_kernel(Growth growth, NodeBatch batch, int32_t first_build, SharedLayout layout) {
  using Scan = cub::BlockScan<uint32_t, kThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  extern __shared__ uint4 shared_words[];
  __shared__ WorkList work;
  __shared__ typename Scan::TempStorage scan_storage;

  const int family = batch.subtract ? 2 : 1;
  uint32_t cost = 0;
  if (int32_t node = growth.node_at(batch, (first_build + threadIdx.x) * family); node >= 0) {
    const bool built = growth.nodes[node].built;
    work.tree[threadIdx.x] = growth.nodes[node].tree;
    if (batch.subtract && !built) ++node;
    const ListRange range = growth.list_of(node, batch.subtract || built);
    work.list_begin[threadIdx.x] = range.begin;
    cost = range.end > range.begin ? range.end - range.begin + kFlushCost : 0;
  }
  Scan(scan_storage).InclusiveSum(cost, work.cost_end[threadIdx.x]);
  __syncthreads();

  const BinPage& page = growth.job.bins.page;
  const uint32_t group_cost = work.cost_end[kThreads - 1];
  const int64_t total = int64_t{group_cost} * math::ceil_div(page.features, layout.width);
  const int64_t share = math::max(kLeastShare, math::ceil_div<int64_t>(total, gridDim.x));
  const int64_t end = math::min(total, (blockIdx.x + 1) * share);
  if (blockIdx.x * share >= end) return;
  for (int i = threadIdx.x; i < layout.planes * layout.plane_words() / 4; i += kThreads) {
    shared_words[i] = {};
  }
  __syncthreads();
  auto* cells = reinterpret_cast<uint32_t*>(shared_words);
  const int plane = layout.plane_words();

  for (int64_t at = blockIdx.x * share; at < end;) {
    const auto offset = static_cast<uint32_t>(at % group_cost);
    const int task =
        math::partition_point(kThreads, [&](int i) { return work.cost_end[i] <= offset; });
    const int32_t tree = work.tree[task];
    const TreeScale& scale = growth.scales[tree];
    // A node's cost begins with that of its flush, and then has one unit for each row.
    const uint32_t first_row = (task > 0 ? work.cost_end[task - 1] : 0) + kFlushCost;
    const uint32_t from = max(offset, first_row);
    const auto to = static_cast<uint32_t>(
        math::min<int64_t>(min(work.cost_end[task], from + kNarrowSumRows), offset + (end - at)));
    const Target target = {page, static_cast<int32_t>(at / group_cost) * layout.width,
                           growth.histogram(batch.built_slot((first_build + task) * family))};
    at += to - offset;
    if (to <= from) continue;

    const ListRange range = {work.list_begin[task] + (from - first_row),
                             work.list_begin[task] + (to - first_row)};
    const auto tree_start = static_cast<uint32_t>(tree * page.rows);
    const RowReader rows = {batch.depth > 0 ? growth.lists : nullptr, tree_start, growth.narrow,
                            growth.job.gradients + tree_start};
    if (scale.narrow) {
      add_and_flush<Bin>(target, layout, NarrowTier{plane}, rows, range, cells);
      continue;
    }
    for (int half = 0; half < (kFourPlanes ? 1 : 2); ++half) {
      add_and_flush<Bin>(target, layout, WideTier<kFourPlanes>{plane, half, scale}, rows, range,
                         cells);
    }
  }
}

// As many columns as fit, then as many planes.
SharedLayout choose_layout(const TrainingBins& bins, int words) {
  SharedLayout layout = {.columns = kWarp, .window = bins.most_bins};
  while (layout.columns > kLaneFeatures && 2 * layout.plane_words() > words) layout.columns /= 2;
  layout.window = std::min<uint32_t>(layout.window, words / 2 / layout.columns);
  layout.width = std::min(layout.columns, bins.page.tile_width);
  layout.planes = 4 * layout.plane_words() <= words ? 4 : 2;
  return layout;
}

}  // namespace

void build_histograms(const Card& card, const Growth& growth, const NodeBatch& batch) {
  constexpr int kStaticBytes = sizeof(WorkList) + 1024;
  constexpr int kMostBytes = 160 * 1024;  // the rest serves better as cache
  const int bytes = std::min(card.shared_bytes - kStaticBytes, kMostBytes);
  const SharedLayout layout = choose_layout(growth.job.bins, bytes / 4);
  const auto kernel = visit_bin_type(growth.job.bins.page.layout, [&](auto bin) {
    using Bin = decltype(bin);
    return layout.planes == 4 ? histogram_kernel<Bin, true> : histogram_kernel<Bin, false>;
  });
  if (batch.depth == 0) allow_shared_bytes(card, kernel, bytes);
  const BinPage& page = growth.job.bins.page;
  const int64_t most_work = (page.rows * growth.job.trees + int64_t{kFlushCost} * batch.builds()) *
                            math::ceil_div(page.features, layout.width);
  const int64_t blocks =
      std::min<int64_t>(card.multiprocessors, math::ceil_div(most_work, kLeastShare));
  const Shape shape = {dim3(blocks), kThreads,
                       sizeof(uint32_t) * layout.planes * layout.plane_words()};
  for (int32_t first = 0; first < batch.builds(); first += kThreads) {
    launch(card, kernel, shape, growth, batch, first, layout);
  }
}

}  // namespace isoboost::gpu
