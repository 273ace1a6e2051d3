#include <cuda_pipeline.h>

#include <cstdio>

#include "cuda/cuda_backend.cuh"
#include "math/compact_walk.h"

namespace isoboost::gpu {
namespace {

constexpr int kMostThreads = 1024;

// Writes [slot][thread] for the warp's own rows. Eight neighbouring slots of four rows at a time
// suit rows and columns alike, and shared memory's banks.
__device__ void stage_keys(const ForestView& forest, const RowSource& rows, uint32_t* keys) {
  constexpr int kSlots = 8, kRows = kWarp / kSlots;
  const int lane = threadIdx.x % kWarp;
  const int64_t block_row = int64_t{blockIdx.x} * blockDim.x;
  keys[threadIdx.x] = 0;  // the leaves' slot
  for (int32_t s = 1 + lane % kSlots; s < forest.slot_count; s += kSlots) {
    const uint32_t slot = forest.slots[s];
#pragma unroll
    for (int i = 0; i < kWarp; i += kRows) {
      const int thread = threadIdx.x - lane + lane / kSlots + i;
      const int64_t row = math::min(block_row + thread, rows.floats.rows - 1);
      keys[s * blockDim.x + thread] = key_of(rows.at(row, feature_of(slot)), slot);
    }
  }
}

struct NodeRange {
  uint32_t first;
  uint32_t size;
};

// Starts to copy the nodes of the trees that are walked together, if there is room for them.
template <int kTogether>
__device__ NodeRange fetch_trees(const ForestView& forest, int32_t first, uint32_t room,
                                 CompactNode* out) {
  if (first >= forest.tree_count) return {};
  const PackedTree& last = forest.trees[math::min(first + kTogether, forest.tree_count) - 1];
  const uint32_t root = forest.trees[first].root, size = last.root + last.size - root;
  for (uint32_t i = threadIdx.x; size <= room && i < size; i += blockDim.x) {
    __pipeline_memcpy_async(out + i, forest.compact + root + i, sizeof(CompactNode));
  }
  __pipeline_commit();
  return {root, size};
}

// Mapping: a thread for each row, which walks kTogether trees at a time.
// Memory:  shared memory holds two buffers of `room` nodes, one filled while the other is walked,
//          then the keys as [slot][thread], so that each lane has its own bank.
template <int kTogether, bool kCategories>
__global__ void __launch_bounds__(kMostThreads)
    walk_compact_kernel(ForestView forest, RowSource rows, uint32_t room, float* margins) {
  extern __shared__ CompactNode buffers[];
  auto* keys = reinterpret_cast<uint32_t*>(buffers + 2 * room);
  NodeRange next = fetch_trees<kTogether>(forest, 0, room, buffers);
  stage_keys(forest, rows, keys);
  keys += threadIdx.x;

  const int64_t stride = rows.floats.rows;
  const bool live = first_item() < stride;
  margins += live ? first_item() : 0;
  // The margin of the first tree's output, often the only one, stays in a register.
  const int32_t held = forest.has_vectors ? -1 : forest.trees[0].output;
  float margin = live && held >= 0 ? margins[held * stride] : 0;
  const auto add = [&](const PackedTree& tree, uint32_t leaf_bits) {
    if (tree.output == held) {
      margin += math::bit_cast<float>(leaf_bits);
    } else {
      add_leaf(forest, tree, leaf_bits, margins, stride);
    }
  };
  for (int32_t first = 0, turn = 0; first < forest.tree_count; first += kTogether, turn ^= 1) {
    const NodeRange range = next;
    __pipeline_wait_prior(0);
    __syncthreads();  // this buffer is full, and no thread still walks the other
    next = fetch_trees<kTogether>(forest, first + kTogether, room, buffers + (turn ^ 1) * room);
    if (!live) continue;
    if (range.size <= room) {
      walk_trees<kTogether, kCategories>(forest, first, buffers + turn * room, range.first, keys,
                                         blockDim.x, add);
    } else {
      walk_trees<kTogether, kCategories>(forest, first, forest.compact, 0, keys, blockDim.x, add);
    }
  }
  if (live && held >= 0) margins[held * stride] = margin;
}

}  // namespace

void CudaBackend::add_leaves(const ForestView& forest, const RowSource& rows, float* margins) {
  constexpr int64_t kLeastThreads = 64;
  if (forest.tree_count == 0) return;
  int most_threads = 384, together = 4, most_room = 2048;
  if (const char* tune = std::getenv("ISOBOOST_TUNE")) {  // TUNE
    std::sscanf(tune, "%d,%d,%d", &most_threads, &together, &most_room);
  }
  constexpr int kNodeBytes = sizeof(CompactNode), kKeyBytes = sizeof(uint32_t);
  const int room = std::min(most_room, card_.shared_bytes / 3 / (2 * kNodeBytes));
  const int64_t node_bytes = int64_t{2} * room * kNodeBytes;
  const int64_t row_bytes = int64_t{kKeyBytes} * std::max(forest.slot_count, 1);
  const int64_t threads =
      std::min<int64_t>(most_threads, (card_.shared_bytes - node_bytes) / row_bytes) / kWarp *
      kWarp;
  if (!staging_pays(forest) || threads < kLeastThreads) {
    return for_each(card_, rows.floats.rows, [=] __device__(int64_t row) {
      for (int32_t t = 0; t < forest.tree_count; ++t) {
        const PackedTree tree = forest.trees[t];
        const uint32_t leaf = find_leaf(forest, tree, rows, row);
        add_leaf(forest, tree, forest.nodes[leaf].leaf_bits(), margins + row, rows.floats.rows);
      }
    });
  }
  auto kernel =
      forest.has_categories ? walk_compact_kernel<4, true> : walk_compact_kernel<4, false>;
  if (together == 8) kernel = walk_compact_kernel<8, false>;  // TUNE
  if (together == 6) kernel = walk_compact_kernel<6, false>;  // TUNE
  allow_shared_bytes(card_, kernel, card_.shared_bytes);
  const Shape shape = {dim3(static_cast<unsigned>(math::ceil_div(rows.floats.rows, threads))),
                       static_cast<int>(threads),
                       static_cast<size_t>(node_bytes + threads * row_bytes)};
  launch(card_, kernel, shape, forest, rows, static_cast<uint32_t>(room), margins);
}

void CudaBackend::find_leaves(const ForestView& forest, const RowSource& rows, int64_t first,
                              int64_t count, float* out) {
  for_each(card_, count * forest.tree_count, [=] __device__(int64_t i) {
    const PackedTree& tree = forest.trees[i % forest.tree_count];
    const uint32_t leaf = find_leaf(forest, tree, rows, first + i / forest.tree_count);
    out[i] = static_cast<float>(forest.node_ids[leaf]);
  });
}

}  // namespace isoboost::gpu
