#include "backend/cuda/predict/compact_predict.cuh"
#include "kernels/predict/compact_walk.h"

namespace isoboost::gpu {
namespace {

constexpr int kWalkThreads = 512;
constexpr int kResidentWalks = 2;  // blocks on a multiprocessor
constexpr int kWalkedTrees = 8;    // by a thread at a time, so that their loads overlap

// How a block shares out its work, which cannot change a result. Its threads form teams with a
// thread for each row, and each team takes its share of the trees.
struct WalkTile {
  int rows;          // a power of two
  int held_outputs;  // whose margins are in shared memory: all or none

  HOST_DEVICE int teams() const { return kWalkThreads / rows; }
  // Shared memory holds the keys, those margins and the leaves that the teams hand over.
  HOST_DEVICE int margins_at(const ForestView& forest) const {
    return forest.key_column_count * rows;
  }
  HOST_DEVICE int leaves_at(const ForestView& forest) const {
    return margins_at(forest) + held_outputs * rows;
  }
  int bytes(const ForestView& forest) const {
    return (leaves_at(forest) + (kWalkThreads - rows) * kWalkedTrees) * sizeof(uint32_t);
  }
};

HOST_DEVICE bool holds_floats(const RowSource& rows) {
  return !rows.bins.data && !rows.is_sparse();
}

// Writes [key_column][row] for the block's rows. A warp reads runs of eight key columns from four
// rows, which suits tables in either order, and has several such reads in flight.
template <class Rows>
__device__ void stage_keys(const ForestView& forest, const Rows& rows, int64_t row_count,
                           int height, uint32_t* keys) {
  constexpr int kRun = 8, kReads = std::is_same_v<Rows, FloatView> ? 8 : 4;  // as have registers
  if (threadIdx.x < height) keys[threadIdx.x] = 0;  // the leaves' key column
  for (int item = threadIdx.x / kRun;; item += kWalkThreads / kRun) {
    const int place = item % height, first = 1 + item / height * kRun * kReads + threadIdx.x % kRun;
    if (first >= forest.key_column_count) return;
    const int64_t row = math::min(int64_t{blockIdx.x} * height + place, row_count - 1);
    KeyColumn key_columns[kReads];
    float values[kReads];
#pragma unroll
    for (int i = 0; i < kReads; ++i) {
      key_columns[i] = forest.key_columns[math::min(first + i * kRun, forest.key_column_count - 1)];
      values[i] = rows.at(row, key_columns[i].feature);
    }
#pragma unroll
    for (int i = 0; i < kReads; ++i) {
      const int s = first + i * kRun;
      if (s < forest.key_column_count) keys[s * height + place] = key_of(values[i], key_columns[i]);
    }
  }
}

// A CompactNode is loaded as two words at once; the compiler would load its fields one by one.
__device__ uint2 load_node(const ForestView& forest, uint32_t at) {
  return reinterpret_cast<const uint2*>(forest.compact)[at];
}

struct NodeFields {
  __device__ explicit NodeFields(uint2 words)
      : key_column(words.x & 0xffff), left(words.x >> 16), bound(words.y) {}

  uint32_t key_column, left, bound;
};

// Finds the bits of one row's leaves in the trees from `first` on. The forest's last tree stands in
// for any beyond it. The stride is in bytes, so that one multiply-add finds a key.
template <WalkKind kSplits>
__device__ void walk_trees(const ForestView& forest, int32_t first, const uint32_t* keys,
                           uint32_t key_stride, uint32_t (&leaves)[kWalkedTrees]) {
  const auto key_in = [=](uint32_t key_column) {
    return *reinterpret_cast<const uint32_t*>(reinterpret_cast<const char*>(keys) +
                                              key_column * key_stride);
  };
  uint32_t roots[kWalkedTrees];
  uint2 now[kWalkedTrees];
  int32_t depth = 0;
  for (int i = 0; i < kWalkedTrees; ++i) {
    const PackedTree& tree = forest.trees[math::min(first + i, forest.tree_count - 1)];
    roots[i] = tree.root;
    now[i] = load_node(forest, tree.root);
    depth = math::max(depth, tree.depth);
  }
  const auto next = [&](int i) {
    return roots[i] + next_compact<kSplits>(forest, NodeFields(now[i]), key_in);
  };
  for (int32_t level = 0; level < depth - 1; ++level) {
    if (is_checkpoint(level)) {
      uint32_t key_columns = 0;
      for (const uint2 node : now) key_columns |= NodeFields(node).key_column;
      if (key_columns == CompactNode::kLeafKeyColumn) break;
    }
    for (int i = 0; i < kWalkedTrees; ++i) {
      now[i] = load_node(forest, next(i));
    }
  }
  for (int i = 0; i < kWalkedTrees; ++i) {
    leaves[i] = forest.compact[next(i)].bound;
  }
}

// One row's margins while leaves are added to them: in a register if there is one, in shared memory
// if the tile holds them, and otherwise in place.
class RowMargins {
 public:
  __device__ RowMargins(const ForestView& forest, WalkTile tile, float* held, float* margins,
                        int64_t stride)
      : forest_(forest), tile_(tile), held_(held), margins_(margins), stride_(stride) {}

  __device__ void load() {
    lone_ = *margins_;
    for (int k = 0; k < tile_.held_outputs; ++k) held_[k * tile_.rows] = margins_[k * stride_];
  }

  // leaf(i) gives the bits of the leaf in tree first + i.
  template <class Leaf>
  __device__ void add(int32_t first, int32_t count, Leaf leaf) {
    const PackedTree* trees = forest_.trees + first;
    const auto each = [&](auto add_one) {
#pragma unroll
      for (int i = 0; i < kWalkedTrees; ++i) {
        if (i < count) add_one(i, leaf(i));
      }
    };
    if (forest_.outputs == 1) {
      each([&](int /*i*/, uint32_t bits) { lone_ += math::bit_cast<float>(bits); });
    } else if (tile_.held_outputs > 0 && !forest_.has_vectors) {
      int32_t outputs[kWalkedTrees];  // loaded together, since each sum waits for the one before
      for (int i = 0; i < kWalkedTrees; ++i) outputs[i] = trees[math::min(i, count - 1)].output;
      each([&](int i, uint32_t bits) {
        held_[outputs[i] * tile_.rows] += math::bit_cast<float>(bits);
      });
    } else {
      float* margins = tile_.held_outputs > 0 ? held_ : margins_;
      const int64_t stride = tile_.held_outputs > 0 ? tile_.rows : stride_;
      each([&](int i, uint32_t bits) { add_leaf(forest_, trees[i], bits, margins, stride); });
    }
  }

  __device__ void store() const {
    if (forest_.outputs == 1) *margins_ = lone_;
    for (int k = 0; k < tile_.held_outputs; ++k) margins_[k * stride_] = held_[k * tile_.rows];
  }

 private:
  const ForestView& forest_;
  WalkTile tile_;
  float* held_;
  float* margins_;
  int64_t stride_;
  float lone_ = 0;
};

// Mapping: a block for each tile of rows. Nodes come through the cache.
// Memory:  all that is shared is [item][row], so that each lane has its own bank.
// Result:  the first team adds every leaf, in tree order, while the others walk on.
template <WalkKind kSplits>
__global__ void __launch_bounds__(kWalkThreads, kResidentWalks)
    walk_compact_kernel(ForestView forest, RowSource rows, WalkTile tile, uint32_t key_stride,
                        float* margins) {
  extern __shared__ uint32_t walk_memory[];
  const int64_t row_count = rows.floats.rows;
  if (holds_floats(rows)) {
    stage_keys(forest, rows.floats, row_count, tile.rows, walk_memory);
  } else {
    stage_keys(forest, rows, row_count, tile.rows, walk_memory);
  }
  const int place = threadIdx.x % tile.rows, team = threadIdx.x / tile.rows;
  const int64_t row = int64_t{blockIdx.x} * tile.rows + place;
  uint32_t* own = walk_memory + place;
  const auto handed = [&](int from_team, int i) -> uint32_t& {
    return own[tile.leaves_at(forest) + ((from_team - 1) * kWalkedTrees + i) * tile.rows];
  };
  const bool adds = team == 0 && row < row_count;
  RowMargins sums(forest, tile, reinterpret_cast<float*>(own + tile.margins_at(forest)),
                  margins + row, row_count);
  if (adds) sums.load();
  __syncthreads();

  const int teams = tile.teams();
  for (int32_t first = 0; first < forest.tree_count; first += teams * kWalkedTrees) {
    const auto start = [&](int of_team) { return first + of_team * kWalkedTrees; };
    uint32_t leaves[kWalkedTrees] = {};
    if (start(team) < forest.tree_count) {
      walk_trees<kSplits>(forest, start(team), own, key_stride, leaves);
    }
    if (adds) sums.add(first, forest.tree_count - first, [&](int i) { return leaves[i]; });
    if (teams == 1) continue;
    __syncthreads();  // the last leaves that were handed over have been added
    for (int i = 0; i < kWalkedTrees; ++i) {
      if (team > 0) handed(team, i) = leaves[i];
    }
    __syncthreads();
    for (int t = 1; adds && t < teams && start(t) < forest.tree_count; ++t) {
      sums.add(start(t), forest.tree_count - start(t), [&](int i) { return handed(t, i); });
    }
  }
  if (adds) sums.store();
}

WalkTile choose_tile(const Gpu& gpu, const ForestView& forest, int64_t rows) {
  constexpr int kMostHeldOutputs = 32;
  const bool holds = forest.outputs > 1 && forest.outputs <= kMostHeldOutputs;
  WalkTile tile = {kWalkThreads, holds ? forest.outputs : 0};
  while (tile.rows > kWarp && rows < int64_t{tile.rows} * gpu.multiprocessors) tile.rows /= 2;
  // The cache gets what shared memory leaves, and the nodes of deep trees need about a third.
  const int share = std::max(gpu.shared_bytes * 7 / 10 / kResidentWalks,
                             std::min<int>(gpu.shared_bytes, kDefaultSharedBytes));
  while (tile.rows > 1 && tile.bytes(forest) > share) tile.rows /= 2;
  return tile;
}

}  // namespace

bool add_compact_leaves(const Gpu& gpu, const ForestView& forest, const RowSource& rows,
                        float* margins) {
  // Steps through unstaged rows cost more once the resident threads' rows outgrow the cache.
  const bool outgrows_cache = holds_floats(rows) && rows.floats.columns > 32;
  if (!staging_pays(forest, outgrows_cache ? 3 : 1)) return false;
  const WalkTile tile = choose_tile(gpu, forest, rows.floats.rows);
  if (tile.bytes(forest) > gpu.shared_bytes) return false;
  const auto kernel = visit_walk_kind(
      forest.splits, [](auto kinds) { return &walk_compact_kernel<decltype(kinds)::value>; });
  allow_shared_bytes(gpu, kernel, gpu.shared_bytes);
  const auto blocks = static_cast<unsigned>(math::ceil_div<int64_t>(rows.floats.rows, tile.rows));
  launch(gpu, kernel, {dim3(blocks), kWalkThreads, static_cast<size_t>(tile.bytes(forest))}, forest,
         rows, tile, static_cast<uint32_t>(tile.rows * sizeof(uint32_t)), margins);
  return true;
}

}  // namespace isoboost::gpu
