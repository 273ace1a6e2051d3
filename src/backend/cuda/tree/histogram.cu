// Shares the rows of a batch's nodes among blocks, which each have a processor to themselves.
#include <cub/block/block_scan.cuh>

#include "backend/cuda/tree/group_sums.cuh"

namespace isoboost::gpu {
namespace {

constexpr int kThreads = LargeBlock::kThreads;  // and the most nodes for one launch
// Where a block has fewer rows than this, flushing a whole tile outweighs them.
constexpr int64_t kFewRows = 4096;
constexpr uint32_t kFlushCost = 4096;  // in rows

// The nodes of one launch, by their place among those to build.
struct WorkList {
  uint32_t cost_end[kThreads];  // running
  uint32_t list_begin[kThreads];
  uint16_t tree[kThreads];

  __device__ uint32_t cost_begin(int task) const { return task > 0 ? cost_end[task - 1] : 0; }
};

// Some rows of one node, for one group of features. Its histogram is the `target`'s.
struct Segment {
  Target target;
  TreeScale scale;
  ListUnits units;
};

// Lays the rows of all nodes end to end, once for each group of features, and calls visit(segment)
// for each part of the block's equal BlockShare. Shared memory is synchronised before the first.
template <class Layout, class Visit>
__device__ void each_segment(const Growth& growth, const BinSource& source, const NodeBatch& batch,
                             int32_t first_build, const Layout& layout, BuildRows own,
                             WorkList& work, Visit visit) {
  using Scan = cub::BlockScan<uint32_t, kThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ typename Scan::TempStorage scan_storage;
  work.tree[threadIdx.x] = own.tree;
  work.list_begin[threadIdx.x] = own.range.begin;
  const uint32_t size = own.range.end - own.range.begin;
  Scan(scan_storage).InclusiveSum(size > 0 ? size + kFlushCost : 0, work.cost_end[threadIdx.x]);
  __syncthreads();

  BlockShare share(work.cost_end[kThreads - 1], BlockTeams(source.section, layout.width));
  const int builds = min(kThreads, batch.builds() - first_build);
  while (share.left() > 0) {
    const BlockShare::Place at = share.place();
    if (at.offset >= work.cost_end[kThreads - 1]) {
      share.advance(at.room);
      continue;
    }
    const int task =
        math::partition_point(builds, [&](int i) { return work.cost_end[i] <= at.offset; });
    const int32_t tree = work.tree[task];
    const TreeScale scale = growth.scales[tree];
    // A node's cost begins with that of its flush, and then has one unit for each row.
    const uint32_t first_row = work.cost_begin(task) + kFlushCost;
    const uint32_t from = max(at.offset, first_row);
    // Two copies of a group hold twice the rows. ListPart can take no more than that.
    const uint32_t most = (scale.narrow && layout.width == layout.columns ? 1 : 2) * kNarrowSumRows;
    const uint32_t to = min(min(work.cost_end[task], from + most), at.offset + at.room);
    share.advance(to - at.offset);
    if (to <= from) continue;

    const uint32_t begin = work.list_begin[task];
    visit(Segment{
        {growth, source, tree, at.group * layout.width,
         growth.histogram(batch.first_slot + first_build + task),
         from == first_row && to == work.cost_end[task]},
        scale,
        {{begin, begin + (work.cost_end[task] - first_row)}, from - first_row, to - first_row}});
  }
}

// Requires: the nodes' slots are zero, or have been through clear_added_kernel.
// Result:   integer sums, the same for any layout or launch shape.
template <class Bin, bool kFourPlanes, class Layout>
KERNEL_BODY void histogram_kernel(const Growth& growth, const BinSource& source,
                                  const NodeBatch& batch, int32_t first_build,
                                  const SharedLayout& chosen, HeadStart /*start*/) {
  __shared__ WorkList work;
  const Layout layout(chosen);
  const BuildNode node = growth.node_to_build(batch, first_build + threadIdx.x);
  uint32_t* accumulators = cleared_accumulators<kFourPlanes>(layout);
  if (!await_earlier_kernel()) return;
  const BuildRows own = growth.rows_of(node);
  each_segment(growth, source, batch, first_build, layout, own, work, [&](const Segment& segment) {
    sum_group<Bin, kFourPlanes>(segment.target, segment.scale, layout, batch.depth, segment.units,
                                accumulators);
  });
}

// Clears only the sums that histogram_kernel, on the same grid, will not overwrite.
KERNEL_BODY void clear_added_kernel(const Growth& growth, const BinSource& source,
                                    const NodeBatch& batch, int32_t first_build,
                                    const SharedLayout& layout) {
  __shared__ WorkList work;
  const BuildRows own = growth.rows_of(growth.node_to_build(batch, first_build + threadIdx.x));
  each_segment(growth, source, batch, first_build, layout, own, work, [&](const Segment& segment) {
    const Target& target = segment.target;
    const bool one_pass = segment.scale.narrow || layout.planes == 4;
    const bool all_held = source.section.bits < 16 || growth.job.bins.most_bins <= layout.window;
    if (segment.units.from > 0 || (target.alone && one_pass && all_held)) return;
    const int32_t place = threadIdx.x / kWarp;
    const int32_t feature = place < layout.width ? target.feature(target.first_place + place) : -1;
    if (feature < 0) return;
    const FeatureBins bins = growth.job.bins.page.feature_bins[feature];
    for (uint32_t bin = lane_id(); bin < bins.size(); bin += kWarp) {
      target.histogram[bins.first + bin] = {0, 0};
    }
  });
  const int builds = min(kThreads, batch.builds() - first_build);
  if (!__syncthreads_or(threadIdx.x < builds && own.range.begin == own.range.end)) return;
  for (int task = 0; task < builds; ++task) {
    if (work.cost_end[task] > work.cost_begin(task)) continue;
    GradSum* empty = growth.histogram(batch.first_slot + first_build + task);
    for (int64_t i = first_item(); i < growth.job.bins.total_bins; i += item_stride()) {
      empty[i] = {0, 0};
    }
  }
}

// As many of `columns` as fit, then as many planes.
SharedLayout choose_layout(uint32_t bins, int32_t places, int columns, int words) {
  SharedLayout layout = {{}, 0, columns, bins};
  while (layout.columns > kLaneFeatures && 2 * plane_words(layout) > words) layout.columns /= 2;
  layout.window = std::min<uint32_t>(
      layout.window, (words / 2 - kPlaneGap) / layout.columns - SharedLayout::kSpareBins);
  layout.width = group_width(places, layout.columns);
  layout.planes = 4 * plane_words(layout) <= words ? 4 : 2;
  return layout;
}

// The least shared memory that a GPU has holds 16 columns of two planes.
auto kernel_for(const BinSection& section, const SharedLayout& layout) {
  const bool four = layout.planes == 4;
  if (section.bits == 16) {
    return four ? batchable<histogram_kernel<uint16_t, true, SharedLayout>, kThreads, 1>()
                : batchable<histogram_kernel<uint16_t, false, SharedLayout>, kThreads, 1>();
  }
  if (layout.columns < kWarp)
    return unbatched<histogram_kernel<uint8_t, false, ByteLayout<kWarp / 2>>, kThreads, 1>();
  return four ? batchable<histogram_kernel<uint8_t, true, ByteLayout<kWarp>>, kThreads, 1>()
              : batchable<histogram_kernel<uint8_t, false, ByteLayout<kWarp>>, kThreads, 1>();
}

void sum_places(const Gpu& gpu, const Growth& growth, const BinSource& source, int columns,
                const NodeBatch& batch, bool cleared) {
  constexpr int kStaticBytes = sizeof(WorkList) + 1024;
  constexpr int kMostBytes = 160 * 1024;  // the rest serves better as cache
  const int bytes = std::min(gpu.shared_bytes - kStaticBytes, kMostBytes);
  const int32_t places = source.section.features;
  const SharedLayout layout = choose_layout(
      source.section.bits == 16 ? growth.job.bins.most_bins : 256, places, columns, bytes / 4);
  const auto kernel = kernel_for(source.section, layout);
  if (batch.depth == 0) allow_shared_bytes(gpu, kernel, bytes);
  const BlockTeams teams(source.section, layout.width);
  const int64_t most_work =
      (growth.rows() * growth.job.trees + int64_t{kFlushCost} * batch.builds()) * teams.groups;
  const int64_t count =
      std::min<int64_t>(std::max(gpu.multiprocessors / teams.size, 1),
                        math::ceil_div(most_work, teams.size * BlockShare::kLeast));
  const Shape shape = {dim3(teams.size * count), kThreads,
                       sizeof(uint32_t) * layout.planes * plane_words(layout)};
  for (int32_t first = 0; first < batch.builds(); first += kThreads) {
    if (!cleared) {
      launch(gpu, unbatched<clear_added_kernel, kThreads>(), {shape.blocks, kThreads}, growth,
             source, batch, first, layout);
    }
    launch(gpu, kernel, shape, growth, source, batch, first, layout,
           head_start(gpu, growth, shape.blocks));
  }
}

bool has_few_rows(const Gpu& gpu, const Growth& growth, const BinSource& source) {
  return growth.rows() * growth.job.trees / gpu.multiprocessors * source.section.tiles() < kFewRows;
}

}  // namespace

bool clears_as_it_builds(const Gpu& gpu, const Growth& growth, std::span<const BinSource> sources) {
  // With so many bins, most groups of most nodes are one block's, which overwrites them.
  constexpr uint32_t kLeastBins = 1 << 16;
  const auto is_small = [&](const BinSource& source) { return has_few_rows(gpu, growth, source); };
  return growth.job.bins.total_bins >= kLeastBins && !growth.tree_features && !sources.empty() &&
         !growth.job.bins.page.is_sparse() && std::ranges::none_of(sources, is_small);
}

void build_histograms(const Gpu& gpu, const Growth& growth, const BinSource& source,
                      const NodeBatch& batch, bool cleared) {
  const bool few_rows = has_few_rows(gpu, growth, source);
  if (few_rows && source.section.bits < 16) {
    return build_histograms_of_few_rows(gpu, growth, source, batch);
  }
  sum_places(gpu, growth, source, few_rows ? kWarp / 4 : kWarp, batch, cleared);
}

}  // namespace isoboost::gpu
