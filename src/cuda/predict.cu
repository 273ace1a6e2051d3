#include "cuda/cuda_backend.cuh"
#include "math/compact_walk.h"

namespace isoboost::gpu {
namespace {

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

// Mapping: a thread for each row, which walks several trees at a time. Their nodes come through
//          the cache, which measured as fast as copying them to shared memory.
// Memory:  shared memory holds the keys as [slot][thread], so that each lane has its own bank. No
//          warp reads another's.
template <bool kCategories>
__global__ void __launch_bounds__(kBlock, 4)
    walk_compact_kernel(ForestView forest, RowSource rows, float* margins) {
  constexpr int kTrees = kCategories ? 4 : 8;  // as many as have registers
  extern __shared__ uint32_t staged_keys[];
  stage_keys(forest, rows, staged_keys);
  __syncwarp();
  const int64_t stride = rows.floats.rows;
  if (first_item() >= stride) return;
  margins += first_item();

  // The margin of the first tree's output, often the only one, stays in a register.
  const int32_t held = forest.has_vectors ? -1 : forest.trees[0].output;
  float margin = held >= 0 ? margins[held * stride] : 0;
  const auto add = [&](const PackedTree& tree, uint32_t leaf_bits) {
    if (tree.output == held) {
      margin += math::bit_cast<float>(leaf_bits);
    } else {
      add_leaf(forest, tree, leaf_bits, margins, stride);
    }
  };
  for (int32_t first = 0; first < forest.tree_count; first += kTrees) {
    walk_trees<kTrees, kCategories>(forest, first, staged_keys + threadIdx.x, blockDim.x, add);
  }
  if (held >= 0) margins[held * stride] = margin;
}

}  // namespace

void CudaBackend::add_leaves(const ForestView& forest, const RowSource& rows, float* margins) {
  if (forest.tree_count == 0) return;
  const int row_bytes = static_cast<int>(sizeof(uint32_t)) * std::max(forest.slot_count, 1);
  const int threads = std::min(kBlock, card_.shared_bytes / row_bytes) / kWarp * kWarp;
  if (!staging_pays(forest) || threads == 0) {
    return for_each(card_, rows.floats.rows, [=] __device__(int64_t row) {
      for (int32_t t = 0; t < forest.tree_count; ++t) {
        const PackedTree tree = forest.trees[t];
        const uint32_t leaf = find_leaf(forest, tree, rows, row);
        add_leaf(forest, tree, forest.nodes[leaf].leaf_bits(), margins + row, rows.floats.rows);
      }
    });
  }
  const auto kernel =
      forest.has_categories ? walk_compact_kernel<true> : walk_compact_kernel<false>;
  allow_shared_bytes(card_, kernel, card_.shared_bytes);
  const auto blocks = static_cast<unsigned>(math::ceil_div<int64_t>(rows.floats.rows, threads));
  launch(card_, kernel, {dim3(blocks), threads, static_cast<size_t>(threads) * row_bytes}, forest,
         rows, margins);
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
