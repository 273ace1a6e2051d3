#include "cpu/compact_predict.h"

#include "cpu/parallel.h"
#include "math/compact_walk.h"

namespace isoboost::cpu {
namespace {

constexpr int kBlockRows = 64;  // staged as [slot][row], and in the cache while every tree passes
constexpr int kTogether = 8;    // walks in flight
constexpr int kLeastBlockRows = 5;
// The top of a tree has so few nodes that testing every row at each, in vectors, beats walking.
constexpr int32_t kSweptLevels = 4;

template <class Rows>
HOST_DEVICE void stage_dense(const ForestView& forest, Rows rows, int64_t first, int count,
                             size_t stride, uint32_t* __restrict keys) {
  for (int32_t s = 1; s < forest.slot_count; ++s) {
    const uint32_t slot = forest.slots[s];
    uint32_t* column = keys + s * stride;
    for (int i = 0; i < count; ++i) column[i] = key_of(rows.at(first + i, feature_of(slot)), slot);
    std::fill(column + count, column + stride, 0);
  }
}

void stage_sparse(const ForestView& forest, const RowSource& rows, int64_t first, int count,
                  size_t stride, uint32_t* keys) {
  for (int32_t s = 1; s < forest.slot_count; ++s) {
    std::fill_n(keys + s * stride, stride, key_of(math::nan(), forest.slots[s]));
  }
  const uint32_t* end = forest.slots + forest.slot_count;
  for (int i = 0; i < count; ++i) {
    const uint32_t* slot = forest.slots + 1;
    for (uint32_t e = rows.starts()[first + i]; e < rows.starts()[first + i + 1]; ++e) {
      const RowEntry entry = rows.entry(e);
      slot = std::ranges::lower_bound(slot, end, entry.column, {},
                                      [](uint32_t other) { return feature_of(other); });
      for (; slot != end && feature_of(*slot) == entry.column; ++slot) {
        keys[(slot - forest.slots) * stride + i] = key_of(entry.value, *slot);
      }
    }
  }
}

// Writes [slot][row] for `count` rows, `stride` to a slot.
HOST_DEVICE void stage_keys(const ForestView& forest, const RowSource& rows, int64_t first,
                            int count, size_t stride, uint32_t* keys) {
  std::fill_n(keys, stride, 0);  // the leaves' slot
  if (rows.is_sparse()) return stage_sparse(forest, rows, first, count, stride, keys);
  if (rows.bins.data) return stage_dense(forest, rows, first, count, stride, keys);
  stage_dense(forest, rows.floats, first, count, stride, keys);
}

// Takes every row of a block down kSweptLevels or more, since nodes are in breadth-first order.
HOST_DEVICE void sweep_top(const CompactNode* nodes, uint32_t size, const uint32_t* keys,
                           uint32_t* __restrict at) {
  for (uint32_t n = 0; n < std::min(size, (1U << kSweptLevels) - 1); ++n) {
    const uint32_t bound = nodes[n].bound, left = nodes[n].left;
    // Besides saving work, this keeps GCC from fusing two passes into one that is not vectorised.
    if (left == n) continue;
    const uint32_t* column = keys + size_t{nodes[n].slot} * kBlockRows;
#pragma omp simd
    for (int i = 0; i < kBlockRows; ++i) {
      const uint32_t next = column[i] > bound ? left + 1 : left;
      at[i] = at[i] == n ? next : at[i];
    }
  }
}

// Takes kTogether rows from `level` to their leaves. Inlined, it would not have the registers.
template <bool kCategories>
[[gnu::noinline]] void walk_rows(const ForestView& forest, const PackedTree& tree, int32_t level,
                                 const uint32_t* keys, uint32_t* places) {
  const CompactNode* nodes = forest.compact + tree.root;
  uint32_t at[kTogether];
  for (int i = 0; i < kTogether; ++i) at[i] = places[i];
  for (; level < tree.depth; ++level) {
    if (is_checkpoint(level)) {
      uint32_t slots = 0;
#pragma GCC unroll 8
      for (const uint32_t node : at) slots |= nodes[node].slot;
      if (slots == CompactNode::kLeafSlot) break;
    }
#pragma GCC unroll 8
    for (int i = 0; i < kTogether; ++i) {
      at[i] =
          next_compact<kCategories>(forest, tree.root, at[i], nodes[at[i]], keys + i, kBlockRows);
    }
  }
  for (int i = 0; i < kTogether; ++i) places[i] = at[i];
}

VECTORISED void add_block(ForestView forest, RowSource rows, int64_t first, int count,
                          uint32_t* keys, float* margins) {
  const int64_t stride = rows.floats.rows;
  stage_keys(forest, rows, first, count, kBlockRows, keys);
  for (const PackedTree& tree : std::span(forest.trees, forest.tree_count)) {
    const CompactNode* nodes = forest.compact + tree.root;
    alignas(64) uint32_t at[kBlockRows] = {};
    if (tree.has_categories) {
      for (int i = 0; i < count; i += kTogether) walk_rows<true>(forest, tree, 0, keys + i, at + i);
    } else {
      sweep_top(nodes, tree.size, keys, at);
      for (int i = 0; i < count; i += kTogether) {
        walk_rows<false>(forest, tree, kSweptLevels, keys + i, at + i);
      }
    }
    for (int i = 0; i < count; ++i) {
      add_leaf(forest, tree, nodes[at[i]].bound, margins + first + i, stride);
    }
  }
}

// For too few rows to overlap their walks: those of several trees overlap instead.
template <bool kCategories>
void add_row(const ForestView& forest, const RowSource& rows, int64_t row, uint32_t* keys,
             float* margins) {
  stage_keys(forest, rows, row, 1, 1, keys);
  const auto add = [&](const PackedTree& tree, uint32_t leaf_bits) {
    add_leaf(forest, tree, leaf_bits, margins + row, rows.floats.rows);
  };
  for (int32_t first = 0; first < forest.tree_count; first += kTogether) {
    walk_trees<kTogether, kCategories>(forest, first, keys, 1, add);
  }
}

}  // namespace

void add_compact_leaves(Memory& memory, int threads, const ForestView& forest,
                        const RowSource& rows, float* margins) {
  const int64_t count = rows.floats.rows;
  if (count < kLeastBlockRows) {
    std::vector<uint32_t> keys(forest.slot_count);
    const auto add = forest.has_categories ? add_row<true> : add_row<false>;
    for (int64_t row = 0; row < count; ++row) add(forest, rows, row, keys.data(), margins);
    return;
  }
  constexpr int64_t kTreesPerTask = 256;  // with a block of rows for each
  const int64_t grain = kBlockRows * math::ceil_div<int64_t>(kTreesPerTask, forest.tree_count);
  const size_t size = size_t{kBlockRows} * forest.slot_count;
  const Buffer<uint32_t> keys(memory,
                              size * std::min<int64_t>(threads, math::ceil_div(count, grain)));
  parallel_ranges(threads, count, grain, [&](int64_t begin, int64_t end, int thread) {
    for (; begin < end; begin += kBlockRows) {
      add_block(forest, rows, begin, static_cast<int>(std::min<int64_t>(kBlockRows, end - begin)),
                keys.data() + size * thread, margins);
    }
  });
}

}  // namespace isoboost::cpu
