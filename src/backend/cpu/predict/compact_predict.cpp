#include "backend/cpu/predict/compact_predict.h"

#include <optional>

#include "backend/cpu/predict/ranked_tops.h"
#include "base/parallel.h"
#include "kernels/predict/compact_walk.h"

namespace isoboost::cpu {
namespace {

// A block's keys are staged as [key_column][row], and stay in the cache while every tree passes.
constexpr int kLeastBlockRows = 32;
// The top of a tree has so few nodes that testing every row at each, in vectors, beats walking.
constexpr int32_t kSweptLevels = 4;

template <size_t kStride, class Rows>
HOST_DEVICE void stage_dense(const ForestView& forest, Rows rows, int64_t first, int count,
                             uint32_t* __restrict keys) {
  // Values are gathered first, so that their keys are made in vectors.
  float values[kStride] = {};
  for (int32_t s = 1; s < forest.key_column_count; ++s) {
    const KeyColumn key_column = forest.key_columns[s];
    for (int i = 0; i < count; ++i) values[i] = rows.at(first + i, key_column.feature);
    uint32_t* column = keys + s * kStride;
    if (key_column.codes == 0) {
      for (size_t i = 0; i < kStride; ++i) column[i] = value_key(values[i], key_column);
    } else {
      for (size_t i = 0; i < kStride; ++i) column[i] = code_key(values[i], key_column);
    }
  }
}

void stage_sparse(const ForestView& forest, const RowSource& rows, int64_t first, int count,
                  size_t stride, uint32_t* keys) {
  for (int32_t s = 1; s < forest.key_column_count; ++s) {
    std::fill_n(keys + s * stride, stride, key_of(math::nan(), forest.key_columns[s]));
  }
  const KeyColumn* end = forest.key_columns + forest.key_column_count;
  for (int i = 0; i < count; ++i) {
    const KeyColumn* key_column = forest.key_columns + 1;
    for (uint32_t e = rows.starts()[first + i]; e < rows.starts()[first + i + 1]; ++e) {
      const RowEntry entry = rows.entry(e);
      key_column = std::ranges::lower_bound(key_column, end, entry.column, {}, &KeyColumn::feature);
      for (; key_column != end && key_column->feature == entry.column; ++key_column) {
        keys[(key_column - forest.key_columns) * stride + i] = key_of(entry.value, *key_column);
      }
    }
  }
}

// Writes [key_column][row], kStride to a key column. The places beyond `count` rows get keys too.
template <size_t kStride>
HOST_DEVICE void stage_keys(const ForestView& forest, const RowSource& rows, int64_t first,
                            int count, uint32_t* keys) {
  std::fill_n(keys, kStride, 0);  // the leaves' key column
  if (rows.is_sparse()) return stage_sparse(forest, rows, first, count, kStride, keys);
  if (rows.bins.data) return stage_dense<kStride>(forest, rows, first, count, keys);
  stage_dense<kStride>(forest, rows.floats, first, count, keys);
}

// For each of a block's keys, 1 if a dense set sends it right.
HOST_DEVICE void test_dense_set(const ForestView& forest, CompactNode node, const uint32_t* keys,
                                uint32_t* __restrict right) {
  const uint32_t* set = forest.sets + node.bound / 32;
  if (set_words(forest.key_columns[key_column_of(node)]) == 1) {  // which needs no gather
    for (int i = 0; i < kBlockRows; ++i) right[i] = *set >> keys[i] & 1;
  } else {
    for (int i = 0; i < kBlockRows; ++i) right[i] = math::bit_at(set, keys[i]);
  }
}

// Takes every row of a block down kSweptLevels or more, since nodes are in breadth-first order.
// The tree has no sparse sets.
HOST_DEVICE void sweep_first_levels(const ForestView& forest, const PackedTree& tree,
                                    const uint32_t* keys, uint32_t* __restrict at) {
  for (uint32_t n = 0; n < std::min(tree.size, (1U << kSweptLevels) - 1); ++n) {
    const CompactNode node = forest.compact[tree.root + n];
    const uint32_t left = node.left;
    // Besides saving work, this keeps GCC from fusing two passes into one that is not vectorised.
    if (left == n) continue;
    const uint32_t* column = keys + size_t{key_column_of(node)} * kBlockRows;
    uint32_t bound = node.bound;
    alignas(64) uint32_t sides[kBlockRows];
    if (node.key_column & CompactNode::kCategorical) {
      test_dense_set(forest, node, column, sides);
      column = sides;
      bound = 0;
    }
#pragma omp simd
    for (int i = 0; i < kBlockRows; ++i) {
      const uint32_t next = column[i] > bound ? left + 1 : left;
      at[i] = at[i] == n ? next : at[i];
    }
  }
}

// Takes `count` rows of a block, all at once, from their nodes at `level` to their leaves, whose
// bits then replace them. Inlined, it would be vectorised with slow gathers.
template <WalkKind kSplits>
[[gnu::noinline]] void walk_rows(const ForestView& forest, const PackedTree& tree, int32_t level,
                                 int count, const uint32_t* keys, uint32_t* at) {
  constexpr int kUnrolled = 8;
  const CompactNode* nodes = forest.compact + tree.root;
  const auto step_all = [&](auto keep) {
    const uint32_t* some = keys;
    for (uint32_t* own = at; own < at + count; own += kUnrolled, some += kUnrolled) {
#pragma GCC unroll 8
      for (int i = 0; i < kUnrolled; ++i) {
        const auto key_in = [row = some + i](size_t key_column) {
          return row[key_column * kBlockRows];
        };
        own[i] = keep(next_compact<kSplits>(forest, nodes[own[i]], key_in));
      }
    }
  };
  const auto is_leaf = [&](uint32_t n) {
    return nodes[n].key_column == CompactNode::kLeafKeyColumn;
  };
  if (level >= tree.depth) {
#pragma GCC unroll 8
    for (int i = 0; i < count; ++i) at[i] = nodes[at[i]].bound;
    return;
  }
  for (; level < tree.depth - 1; ++level) {
    if (is_checkpoint(level) && std::all_of(at, at + count, is_leaf)) break;
    step_all([](uint32_t next) { return next; });
  }
  step_all([&](uint32_t leaf) { return nodes[leaf].bound; });
}

// A forest can outgrow the cache, and the sweep of a tree's top leaves time to fetch two more
// levels.
HOST_DEVICE void prefetch_below_top(const ForestView& forest, const PackedTree& tree) {
  constexpr uint32_t kFirst = 1 << (RankedTops::kLevels - 1), kLineNodes = 64 / sizeof(CompactNode);
  for (uint32_t n = kFirst; n < std::min(tree.size, 8 * kFirst); n += kLineNodes) {
    __builtin_prefetch(forest.compact + tree.root + n);
  }
}

// `tops` may be null. If not, `ranks` has room for its block.
VECTORISED void add_block(ForestView forest, const RankedTops* tops, RowSource rows, int64_t first,
                          int count, uint32_t* keys, int8_t* ranks, float* __restrict margins) {
  const int64_t stride = rows.floats.rows;
  stage_keys<kBlockRows>(forest, rows, first, count, keys);
  if (tops) tops->write_ranks(keys, ranks);
  for (int32_t t = 0; t < forest.tree_count; ++t) {
    const PackedTree tree = forest.trees[t];
    alignas(64) uint32_t at[kBlockRows];
    int32_t level = 0;
    if (tops && tree.splits == WalkKind::kNumeric) {
      prefetch_below_top(forest, tree);
      tops->sweep(t, ranks, at);
      level = RankedTops::kLevels;
    } else {
      std::fill_n(at, kBlockRows, 0);
      if (tree.splits != WalkKind::kSparseSets) {
        sweep_first_levels(forest, tree, keys, at);
        level = kSweptLevels;
      }
    }
    visit_walk_kind(tree.splits,
                    [&](auto kinds) { walk_rows<kinds()>(forest, tree, level, count, keys, at); });
    for (int32_t k = 0; k < tree.width; ++k) {
      float* own = margins + (tree.output + k) * stride + first;
      for (int i = 0; i < count; ++i) own[i] += leaf_value(forest, tree, at[i], k);
    }
  }
}

// For too few rows to overlap their walks: those of many trees overlap instead.
template <WalkKind kSplits>
void add_row(const ForestView& forest, const RowSource& rows, int64_t row, uint32_t* keys,
             float* margins) {
  constexpr int32_t kTrees = 32;
  stage_keys<1>(forest, rows, row, 1, keys);
  const auto key_in = [keys](uint32_t key_column) { return keys[key_column]; };
  const auto is_leaf = [](const CompactNode* node) {
    return node->key_column == CompactNode::kLeafKeyColumn;
  };
  float lone = margins[row];  // stays in a register
  for (int32_t first = 0; first < forest.tree_count; first += kTrees) {
    const int32_t count = std::min(kTrees, forest.tree_count - first);
    const CompactNode *roots[kTrees], *at[kTrees];
    int32_t depth = 0;
    for (int32_t i = 0; i < count; ++i) {
      at[i] = roots[i] = forest.compact + forest.trees[first + i].root;
      depth = std::max(depth, forest.trees[first + i].depth);
    }
    for (int32_t level = 0; level < depth; ++level) {
      if (is_checkpoint(level) && std::all_of(at, at + count, is_leaf)) break;
#pragma GCC unroll 4
      for (int32_t i = 0; i < count; ++i) {
        at[i] = roots[i] + next_compact<kSplits>(forest, *at[i], key_in);
        __builtin_prefetch(at[i]);
      }
    }
    for (int32_t i = 0; i < count; ++i) {
      if (forest.outputs == 1) {
        lone += math::bit_cast<float>(at[i]->bound);
      } else {
        add_leaf(forest, forest.trees[first + i], at[i]->bound, margins + row, rows.floats.rows);
      }
    }
  }
  if (forest.outputs == 1) margins[row] = lone;
}

}  // namespace

void add_compact_leaves(Memory& memory, int threads, const ForestView& forest,
                        const RowSource& rows, float* margins) {
  const int64_t count = rows.floats.rows;
  if (count < kLeastBlockRows) {
    std::vector<uint32_t> keys(forest.key_column_count);
    const auto add = visit_walk_kind(forest.splits, [](auto kinds) { return &add_row<kinds()>; });
    for (int64_t row = 0; row < count; ++row) add(forest, rows, row, keys.data(), margins);
    return;
  }
  constexpr int64_t kTreesPerTask = 256;  // with a block of rows for each
  const int64_t grain = kBlockRows * math::ceil_div<int64_t>(kTreesPerTask, forest.tree_count);
  const size_t size = size_t{kBlockRows} * forest.key_column_count;
  const int64_t seats = std::min<int64_t>(threads, math::ceil_div(count, grain));
  const Buffer<uint32_t> keys(memory, size * seats);
  std::optional<RankedTops> tops;
  if (RankedTops::pays(forest, count)) tops.emplace(forest, threads);
  const size_t rank_bytes = tops ? tops->block_bytes() : 0;
  const Buffer<int8_t> ranks(memory, rank_bytes * seats);
  parallel_ranges(threads, count, grain, [&](int64_t begin, int64_t end, int thread) {
    for (; begin < end; begin += kBlockRows) {
      const auto add = WIDEST(add_block);
      add(forest, tops ? &*tops : nullptr, rows, begin,
          static_cast<int>(std::min<int64_t>(kBlockRows, end - begin)), keys.data() + size * thread,
          ranks.data() + rank_bytes * thread, margins);
    }
  });
}

}  // namespace isoboost::cpu
