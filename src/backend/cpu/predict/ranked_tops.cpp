#include "backend/cpu/predict/ranked_tops.h"

#include "base/parallel.h"
#include "kernels/predict/compact_walk.h"

namespace isoboost::cpu {
namespace {

// Calls visit(number, node) for the splits of a tree's top. Their children's numbers fit a byte.
template <class Visit>
void for_each_top_split(const ForestView& forest, const PackedTree& tree, Visit visit) {
  if (tree.splits != WalkKind::kNumeric) return;
  for (uint32_t n = 0; n < std::min(tree.size, (1U << RankedTops::kLevels) - 1); ++n) {
    const CompactNode node = forest.compact[tree.root + n];
    if (node.left != n) visit(n, node);
  }
}

// Vectors compare only signed bytes.
int8_t signed_rank(size_t rank) { return static_cast<int8_t>(static_cast<int>(rank) + INT8_MIN); }

VECTORISED void sweep_steps(std::span<const RankedTops::Step> steps, const int8_t* ranks,
                            uint32_t* __restrict out) {
  alignas(64) uint8_t at[kBlockRows] = {};
  for (auto step = steps.begin(); step != steps.end();) {
    // A level's steps test where the rows were at its start, so none waits for the one before.
    alignas(64) uint8_t before[kBlockRows];
    const uint8_t next_level = step->left;
    // The bound changes nothing, but a plain copy is made in halves, which stall the next loads.
    for (int i = 0; i < kBlockRows; ++i) before[i] = math::min(at[i], next_level);
    do {
      const int8_t* column = ranks + step->first_rank;
      const int8_t rank = step->rank;
      const uint8_t node = step->node, left = step->left;
      asm volatile("");  // or GCC fuses two steps into one loop, which it does not vectorise
#pragma omp simd
      for (int i = 0; i < kBlockRows; ++i) {
        const uint8_t next = left + (column[i] > rank);
        at[i] = before[i] == node ? next : at[i];
      }
    } while (++step != steps.end() && step->node < next_level);
  }
  std::copy_n(at, kBlockRows, out);
}

}  // namespace

bool RankedTops::pays(const ForestView& forest, int64_t rows) {
  constexpr int64_t kLeastRows = 4096, kLevelsPerKeyColumn = 8;
  if (rows < kLeastRows) return false;
  int64_t levels = 0;
  for (const PackedTree& tree : std::span(forest.trees, forest.tree_count)) {
    if (tree.splits == WalkKind::kNumeric) levels += std::min(tree.depth, kLevels);
  }
  return levels >= kLevelsPerKeyColumn * forest.key_column_count;
}

RankedTops::RankedTops(const ForestView& forest, int threads) : first_steps_(1) {
  std::vector<std::vector<uint32_t>> bounds(forest.key_column_count);
  for (const PackedTree& tree : std::span(forest.trees, forest.tree_count)) {
    first_steps_.push_back(first_steps_.back());
    for_each_top_split(forest, tree, [&](uint32_t /*number*/, CompactNode node) {
      bounds[node.key_column].push_back(node.bound);
      ++first_steps_.back();
    });
  }
  parallel_for(threads, std::ssize(bounds), [&](int64_t key_column, int /*thread*/) {
    std::vector<uint32_t>& own = bounds[key_column];
    std::ranges::sort(own);
    own.erase(std::unique(own.begin(), own.end()), own.end());
  });

  std::vector<size_t> first_columns;
  for (uint32_t key_column = 0; key_column < bounds.size(); ++key_column) {
    first_columns.push_back(columns_.size());
    const std::vector<uint32_t>& own = bounds[key_column];
    for (size_t first = 0; first < own.size(); first += Column::kBounds) {
      Column& column = columns_.emplace_back(Column{key_column});
      for (size_t i = 0; i < Column::kBounds; ++i) {
        column.bounds[i] = first + i < own.size() ? own[first + i] : kHighestKey;
      }
    }
  }

  steps_.resize(first_steps_.back());
  parallel_for(threads, forest.tree_count, [&](int64_t tree, int /*thread*/) {
    Step* step = steps_.data() + first_steps_[tree];
    for_each_top_split(forest, forest.trees[tree], [&](uint32_t number, CompactNode node) {
      const std::vector<uint32_t>& own = bounds[node.key_column];
      const size_t rank = first_at_least(own.data(), static_cast<uint32_t>(own.size()), node.bound);
      const size_t column = first_columns[node.key_column] + rank / Column::kBounds;
      *step++ = {static_cast<uint32_t>(column * kBlockRows), signed_rank(rank % Column::kBounds),
                 static_cast<uint8_t>(number), static_cast<uint8_t>(node.left)};
    });
  });
}

// A key's rank is the number of bounds below it. Some searches run together, without branches.
[[gnu::noinline]] void RankedTops::write_ranks(const uint32_t* keys, int8_t* ranks) const {
  constexpr int kTogether = 8;
  for (const Column& column : columns_) {
    const uint32_t* own = keys + size_t{column.key_column} * kBlockRows;
    for (int first = 0; first < kBlockRows; first += kTogether) {
      size_t below[kTogether] = {};
#pragma GCC unroll 8
      for (size_t step = (Column::kBounds + 1) / 2; step > 0; step /= 2) {
#pragma GCC unroll 8
        for (int i = 0; i < kTogether; ++i) {
          below[i] += step & -size_t{column.bounds[below[i] + step - 1] < own[first + i]};
        }
      }
      for (const size_t rank : below) *ranks++ = signed_rank(rank);
    }
  }
}

void RankedTops::sweep(int32_t tree, const int8_t* ranks, uint32_t* at) const {
  const std::span own(steps_.data() + first_steps_[tree], steps_.data() + first_steps_[tree + 1]);
  WIDEST(sweep_steps)(own, ranks, at);
}

}  // namespace isoboost::cpu
