// Near the root, a block's shared memory holds the histograms of all the nodes to be built. One
// pass then moves the rows and sums them: it writes no lists, and reads each row's bins once at
// most.
#include <bit>

#include "backend/cuda/tree/group_sums.cuh"
#include "backend/cuda/tree/row_steps.cuh"

namespace isoboost::gpu {
namespace {

using ShallowLayout = ByteLayout<kWarp>;

constexpr int kShallowWarps = ShallowLayout::kThreads / kWarp;
constexpr int kMostHeld = 4;  // nodes
constexpr uint32_t kWarpRows = 2 * kQuad * kWarp;
constexpr int kRowsInFlightForLane = 8;

// A warp's rows that are to be summed: the byte offset of a row's accumulators, above its place
// among the warp's rows.
using WarpQueue = uint32_t[kWarpRows];

int shallow_bytes() {
  return 4 * plane_words(ShallowLayout(kWarp)) * sizeof(uint32_t) +
         kShallowWarps * sizeof(WarpQueue);
}

// Where the nodes of one sweep have their accumulators. The four planes hold two nodes in the
// narrow tier, and one in the wide. A group of at most 16 features can give half of its columns to
// another node.
struct HeldNodes {
  int plane_bit;  // 1 if nodes differ in their planes
  int count;
  int columns;  // of each

  __device__ HeldNodes(bool narrow, int width, int builds) : plane_bit(narrow) {
    count = min(builds, (width < kWarp ? 2 : 1) << plane_bit);
    columns = count > 1 << plane_bit ? kWarp / 2 : kWarp;
  }
  __device__ uint32_t offset(uint32_t node) const {
    return (node & plane_bit) * 2 * plane_words(ShallowLayout(kWarp)) +
           (node >> plane_bit) * (kWarp / 2);
  }
};

template <class Tier>
__device__ void add_queued(const WarpQueue& queue, uint32_t size, uint32_t first_row,
                           const LaneBins<uint8_t>& own, const ShallowLayout& layout,
                           const Tier& tier, const RowReader& rows) {
  const int row_bits = __ffs(layout.width / kLaneFeatures) - 1;
  const uint32_t step = kWarp >> row_bits;
#pragma unroll 1
  for (uint32_t done = 0; done < size; done += kRowsInFlightForLane * step) {
    const uint32_t first = done + (lane_id() >> row_bits);
    uint32_t entries[kRowsInFlightForLane], bins[kRowsInFlightForLane];
    typename Tier::Loaded gradients[kRowsInFlightForLane];
#pragma unroll
    for (int u = 0; u < kRowsInFlightForLane; ++u) {
      entries[u] = queue[min(first + u * step, size - 1)];
      const uint32_t row = first_row + entries[u] % kWarpRows;
      bins[u] = own.load(row);
      gradients[u] = tier.load(rows, {row, Tier::kListsGradients ? rows.narrow[row] : 0});
    }
    // Places past the end add zeros. With a branch, or without this wait, the compiler would load
    // each row as it adds it.
    __syncwarp();
#pragma unroll
    for (int u = 0; u < kRowsInFlightForLane; ++u) {
      tier.add(own.accumulators(bins[u], layout, entries[u] / kWarpRows).of,
               tier.convert(first + u * step < size ? gradients[u] : typename Tier::Loaded{}));
    }
  }
}

// Sums the block's rows for the held nodes, which are the batch's builds from `first_build` on. The
// first sweep also moves the rows.
template <class Steps, class Tier>
__device__ void sweep(Target target, const NodeBatch& batch, const ShallowLayout& layout,
                      const Tier& tier, HeldNodes held, int32_t first_build,
                      uint32_t* accumulators) {
  static_assert(Steps::kRows * kWarp == kWarpRows);
  __shared__ uint32_t next_run, counts[kMostHeld];
  const Growth& growth = target.growth;
  const int32_t first_node = (*growth.levels)[batch.depth] + 2 * first_build;
  const int32_t lane_node = growth.node_at(batch, 2 * first_build + lane_id());
  const uint32_t built = __ballot_sync(
      kAllLanes, lane_id() < 2 * held.count && lane_node >= 0 && growth.nodes[lane_node].built);
  const uint32_t wanted = built << first_node;

  const int32_t first_place = lane_id() * kLaneFeatures & (layout.width - 1);
  const LaneBins<uint8_t> own(target.column(first_place), accumulators, held.columns);
  const RowReader rows = {.narrow = growth.narrow, .floats = growth.job.gradients};
  WarpQueue& queue =
      reinterpret_cast<WarpQueue*>(accumulators + 4 * plane_words(layout))[threadIdx.x / kWarp];

  const uint32_t runs = math::ceil_div(static_cast<uint32_t>(growth.rows()), kWarpRows);
  const uint32_t share = math::ceil_div(runs, gridDim.x),
                 last = min((blockIdx.x + 1) * share, runs);
  if (threadIdx.x < kMostHeld) counts[threadIdx.x] = 0;
  // A stretch of rows cannot overflow the narrow sums, even if they all go to the fullest node.
  for (uint32_t end = blockIdx.x * share, fullest = 0; end < last;) {
    if (threadIdx.x == 0) next_run = end;
    end = min(end + (kNarrowSumRows - fullest) / kWarpRows, last);
    __syncthreads();
    uint64_t tallies = 0;  // 16 bits for each node
    for (;;) {
      const uint32_t run = __shfl_sync(kAllLanes, lane_id() == 0 ? atomicAdd(&next_run, 1) : 0, 0);
      if (run >= end) break;
      Steps steps(growth, run * kWarpRows + lane_id() * kQuad, kWarp * kQuad);
      steps.read_positions(batch.depth - (first_build == 0));
      if (first_build == 0) {
        steps.take(growth);
        steps.write_positions();
      }
      uint32_t chosen = 0;
      steps.each_row([&](int i) { chosen |= (wanted >> steps.nodes[i] & steps.exists(i)) << i; });
      const uint32_t through = warp_running_sum(__popc(chosen));
      uint32_t* next = queue + through - __popc(chosen);
      __syncwarp();  // the last queue has been read
      steps.each_row([&](int i) {
        if (!(chosen >> i & 1)) return;
        const uint32_t node = (steps.nodes[i] - first_node) / 2;
        *next++ = held.offset(node) * 4 * kWarpRows + (steps.row(i) - run * kWarpRows);
        tallies += uint64_t{1} << 16 * node;
      });
      __syncwarp();
      const uint32_t size = __shfl_sync(kAllLanes, through, kWarp - 1);
      add_queued(queue, size, run * kWarpRows, own, layout, tier, rows);
    }
    for (int node = 0; node < held.count; ++node) {
      const uint32_t sum = warp_sum(static_cast<uint32_t>(tallies >> 16 * node & 0xffff));
      if (lane_id() == 0) atomicAdd(&counts[node], sum);
    }
    const FlushedBins bins = flushed_bins(target, layout);
    __syncthreads();
    fullest = 0;
    for (int node = 0; Tier::kListsGradients && node < held.count; ++node) {
      fullest = max(fullest, counts[node]);
    }
    if (end < last && fullest <= kNarrowSumRows / 4 * 3) continue;

    for (int node = 0; node < held.count; ++node) {
      target.histogram = growth.histogram(batch.first_slot + first_build + node);
      flush(target, bins, layout, tier, accumulators + held.offset(node), held.columns);
    }
    __syncthreads();
    // Later levels need the nodes' sizes, to share out the lists.
    if (threadIdx.x < kWarp && (built >> threadIdx.x & 1)) {
      atomicAdd(&in_global(growth.node_lists)[lane_node].listed, counts[threadIdx.x / 2]);
      counts[threadIdx.x / 2] = 0;
    }
    fullest = 0;
  }
  __syncthreads();
}

// Mapping:  each block has an equal run of rows, from which its warps take short runs in turn.
// Requires: the nodes' slots are zero.
template <class Steps>
KERNEL_BODY void move_and_sum_kernel(const Growth& growth, const BinSource& source,
                                     const NodeBatch& batch, int width) {
  const ShallowLayout layout(width);
  const TreeScale scale = growth.scales[0];
  uint32_t* accumulators = cleared_accumulators<true>(layout);
  const Target target = {growth, source};
  HeldNodes held(scale.narrow, width, batch.builds());
  if (scale.narrow) {
    return sweep<Steps>(target, batch, layout, NarrowTier{plane_words(layout)}, held, 0,
                        accumulators);
  }
#pragma unroll 1
  for (int32_t first = 0; first < batch.builds(); first += held.count) {
    held.count = min(held.count, batch.builds() - first);
    sweep<Steps>(target, batch, layout, WideTier<true>{plane_words(layout), 0, scale}, held, first,
                 accumulators);
  }
}

}  // namespace

bool sums_as_it_moves(const Gpu& gpu, const Growth& growth, std::span<const BinSource> sources,
                      const NodeBatch& batch) {
  // Every block flushes every node.
  constexpr int64_t kLeastRowsForFlush = 3072;
  const TreeJob& job = growth.job;
  if (job.trees > 1 || job.sampled || sources.size() != 1 || !takes_byte_steps(growth))
    return false;
  const int32_t places = sources[0].section.features;
  const int32_t most = places > kWarp ? 0 : places > kWarp / 2 ? kMostHeld / 2 : kMostHeld;
  return batch.subtract && batch.depth <= std::bit_width<uint32_t>(most) &&
         gpu.shared_bytes >= shallow_bytes() + 1024 &&
         growth.rows() / gpu.multiprocessors >= kLeastRowsForFlush * batch.builds();
}

void move_and_sum(const Gpu& gpu, const Growth& growth, const BinSource& source,
                  const NodeBatch& batch) {
  const auto with = [&]<class Position>(Position /*node*/) {
    return batchable<move_and_sum_kernel<Steps<Position, StepKind::kBytes>>,
                     ShallowLayout::kThreads, 1>();
  };
  const auto kernel = growth.position_bytes == 1 ? with(uint8_t{}) : with(uint16_t{});
  allow_shared_bytes(gpu, kernel, shallow_bytes());
  launch(gpu, kernel, {dim3(gpu.multiprocessors), ShallowLayout::kThreads, size_t(shallow_bytes())},
         growth, source, batch, group_width(source.section.features, kWarp));
}

}  // namespace isoboost::gpu
