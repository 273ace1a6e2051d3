#include "cpu/partition.h"

#include <array>
#include <numeric>

#include "cpu/parallel.h"
#include "cpu/sparse.h"

namespace isoboost::cpu {
namespace {

constexpr int64_t kLeastPartitionRows = 4096;
constexpr int64_t kMostPartitionRows = 32768;

// Stable and branch-free: every offset is written to both sides, and one side's end moves on.
template <class GoesRight>
uint32_t split_offsets(uint16_t* offsets, uint32_t size, GoesRight goes_right) {
  uint16_t right[kMostPartitionRows];
  size_t right_count = 0;
#pragma GCC unroll 4
  for (size_t i = 0; i < size; ++i) {
    const uint16_t offset = offsets[i];
    const bool is_right = goes_right(offset);
    offsets[i - right_count] = offset;
    right[right_count] = offset;
    right_count += is_right;
  }
  std::copy_n(right, right_count, offsets + size - right_count);
  return size - static_cast<uint32_t>(right_count);
}

// A feature's bins by offset in the run's block. Sparse ones are first written to `spread`.
template <class Bin>
const Bin* block_column(const TrainingBins& bins, int32_t feature, RowRun run, uint16_t* spread) {
  if (!bins.page.is_sparse()) {
    return static_cast<const Bin*>(bins.columns) + feature * bins.column_stride + run.first_row;
  }
  spread_column(bins, feature, run, spread);
  return reinterpret_cast<const Bin*>(spread);  // which for sparse bins is its own type
}

}  // namespace

Partition::Partition(const TreeJob& job, Scratch& scratch, int threads)
    : job_(job), threads_(threads) {
  const int64_t rows = job.bins.page.rows;
  const int64_t block_rows =
      std::clamp(math::ceil_div<int64_t>(rows * job.trees, 4 * int64_t{threads}),
                 kLeastPartitionRows, kMostPartitionRows);
  auto* offsets = scratch.take<uint16_t>(rows * job.trees);
  for (int32_t tree = 0; tree < job.trees; ++tree) {
    for (int64_t first = 0; first < rows; first += block_rows) {
      const auto size = static_cast<uint32_t>(std::min(block_rows, rows - first));
      const int64_t at = tree * rows + first;
      blocks_.push_back({first, offsets + at, tree, {{tree, 0, size}}});
    }
  }
  parallel_for(threads_, std::ssize(blocks_), [&](int64_t i, int /*thread*/) {
    const Block& block = blocks_[i];
    std::iota(block.offsets, block.offsets + block.segments[0].end, uint16_t{0});
  });
  collect_runs(0, job.trees);
}

// Sets the block's leaves aside, and calls work(segment, goes_right) for its other segments.
template <class Work>
void Partition::for_each_split(Block& block, const GrowingNode* nodes, const uint32_t* right_bins,
                               Work work) {
  const TrainingBins& bins = job_.bins;
  uint16_t spread[kMostPartitionRows];
  for (const Segment segment : std::exchange(block.segments, {})) {
    const GrowingNode& node = nodes[segment.node];
    if (node.left == 0) {
      block.settled.push_back(segment);
      continue;
    }
    visit_bin_type(bins.page.layout, [&]<class Bin>(Bin /*bin*/) {
      const Bin* column = block_column<Bin>(
          bins, node.feature,
          {block.offsets + segment.begin, block.first_row, segment.end - segment.begin}, spread);
      if (node.kind == SplitKind::kThreshold) {
        const BinRange right = isoboost::right_bins(node, bins.host_features[node.feature].values);
        work(segment, [=](uint16_t offset) { return right.holds(column[offset]); });
      } else {
        const uint32_t* right = right_bins + int64_t{segment.node} * bins.category_words;
        work(segment, [=](uint16_t offset) { return has_bit(right, column[offset]); });
      }
    });
  }
}

void Partition::descend(const GrowingNode* nodes, const uint32_t* right_bins, int32_t first,
                        int32_t count) {
  parallel_for(threads_, std::ssize(blocks_), [&](int64_t i, int /*thread*/) {
    Block& block = blocks_[i];
    for_each_split(block, nodes, right_bins, [&](Segment segment, auto goes_right) {
      const uint32_t middle =
          segment.begin +
          split_offsets(block.offsets + segment.begin, segment.end - segment.begin, goes_right);
      const int32_t left = nodes[segment.node].left;
      if (middle > segment.begin) block.segments.push_back({left, segment.begin, middle});
      if (middle < segment.end) block.segments.push_back({left + 1, middle, segment.end});
    });
  });
  collect_runs(first, count);
}

// Calls give(offset, value(leaf)) for each of the block's rows.
template <class Value, class Give>
void Partition::give_leaves(Block& block, const GrowingNode* nodes, const uint32_t* right_bins,
                            Value value, Give give) {
  for_each_split(block, nodes, right_bins, [&](Segment segment, auto goes_right) {
    const int32_t left = nodes[segment.node].left;
    const std::array values = {value(left), value(left + 1)};
    for (uint32_t at = segment.begin; at < segment.end; ++at) {
      const uint16_t offset = block.offsets[at];
      give(offset, values[goes_right(offset)]);
    }
  });
  for (const Segment segment : block.settled) {
    const auto leaf = value(segment.node);
    for (uint32_t at = segment.begin; at < segment.end; ++at) give(block.offsets[at], leaf);
  }
}

void Partition::finish(const GrowingNode* nodes, const uint32_t* right_bins) {
  parallel_for(threads_, std::ssize(blocks_), [&](int64_t i, int /*thread*/) {
    Block& block = blocks_[i];
    if (!job_.joint) {
      float* margins = job_.margins + block.tree * job_.bins.page.rows + block.first_row;
      give_leaves(
          block, nodes, right_bins, [&](int32_t node) { return nodes[node].value; },
          [=](uint16_t offset, float value) { margins[offset] += value; });
    } else if (block.tree == 0) {
      int32_t* leaves = job_.leaves + block.first_row;
      give_leaves(
          block, nodes, right_bins,
          [&](int32_t node) { return leaf_number(nodes, node, job_.trees); },
          [=](uint16_t offset, int32_t leaf) { leaves[offset] = leaf; });
    }
  });
}

void Partition::collect_runs(int32_t first, int32_t count) {
  run_starts_.assign(count + 1, 0);
  for (const Block& block : blocks_) {
    for (const Segment& segment : block.segments) ++run_starts_[segment.node - first + 1];
  }
  std::partial_sum(run_starts_.begin(), run_starts_.end(), run_starts_.begin());
  runs_.resize(run_starts_.back());
  std::vector<size_t> next = run_starts_;
  for (const Block& block : blocks_) {
    for (const Segment& segment : block.segments) {
      runs_[next[segment.node - first]++] = {block.offsets + segment.begin, block.first_row,
                                             segment.end - segment.begin};
    }
  }
}

int64_t Partition::rows(int32_t index) const {
  int64_t total = 0;
  for (const RowRun& run : runs(index)) total += run.size;
  return total;
}

}  // namespace isoboost::cpu
