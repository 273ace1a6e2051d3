// The state of growing trees on a GPU, and the passes over it. The host only queues passes: it
// knows an upper bound on each level's size, and the kernels read the true one.
//
// Rows are not kept in node order. Each row knows its node, and one streaming pass for each level
// moves it down and, if its new node's histogram is to be built, appends it to that node's list.
// The order within a list is arbitrary, which integer sums allow.
#pragma once

#include "backend/backend.h"
#include "backend/cuda/objective/gradients.cuh"

namespace isoboost::gpu {

// A row in a node's list. In the narrow tier its gradient travels with it, which saves a gather.
struct alignas(8) ListedRow {
  uint32_t row;
  NarrowGradient gradient;
};

struct ListRange {
  uint32_t begin;
  uint32_t end;
};

struct BuildNode {
  int32_t id;
  int32_t tree;
  bool built;  // as in GrowingNode
};

struct BuildRows {
  ListRange range;
  int32_t tree;
};

// Two siblings share their parent's range of the lists. The built one fills it from the front and
// the other, if it is listed at all, from the back. Each has a cache line to itself, or all
// blocks' reservations would queue at a few.
struct alignas(128) NodeList {
  ListRange shared;
  uint32_t listed;  // rows so far
};

// How a node sends a row on, once the row's bin is known.
struct alignas(8) Route {
  static constexpr uint32_t kCategorical = 0xffff0000;

  uint32_t range;  // the negated first bin of a BinRange above its size, or kCategorical
  uint32_t left;   // at a leaf, the node itself, and the range is empty

  __device__ static uint32_t packed(BinRange right) { return (0 - right.first) << 16 | right.size; }
  // As BinRange::holds, in 16 bits.
  __device__ uint32_t child(uint32_t bin) const {
    return left + (bin * 65536 + range < range * 65536);
  }
};

// The sums of a tree's gradients as rounded by TreeJob::last_scales, and whether those held.
struct alignas(sizeof(GradSum)) RoundedAhead {
  GradSum sums;
  int32_t held;
};

// Some of a job's bins, as histograms read them: a section of the page, or of each tree's sample of
// that section's features.
struct BinSource {
  void* data;
  BinSection section;
  const int32_t* members;  // each place's feature, or -1; null if that is the place itself
  // The steps from one tree's data and members to the next's. They are 0 if trees share them.
  int64_t tree_bytes;
  int32_t tree_members;
};

constexpr uint32_t kWideColumn = 1U << 31;
constexpr int kQuad = 4;  // rows, which a thread reads at once
constexpr int kMostOpeningBlocks = 256;

template <class T>
struct alignas(kQuad * sizeof(T)) Quad {
  T of[kQuad];
};

// Where the last few levels start in the node table; a level ends where the next starts.
struct LevelStarts {
  int32_t ring[4];

  HOST_DEVICE int32_t& operator[](int32_t depth) { return ring[depth & 3]; }
};

struct Growth {
  TreeJob job;
  GradientMagnitudes* magnitudes;  // [tree]
  TreeScale* scales;               // [tree]
  RoundedAhead* rounded;           // [tree]
  LevelStarts* levels;
  uint64_t* opened;  // [kMostOpeningBlocks]: what the blocks that open children tell each other
  // A root has no list, as it holds every row. Each tier keeps its lists where the others have
  // their gradients: the narrow one's may overwrite the floats, and the others' are bare row
  // numbers in `narrow`.
  NarrowGradient* narrow;  // [tree][padded row]
  ListedRow* lists;        // [tree][row]
  void* positions;         // [tree][padded row]: each row's node, as an integer of position_bytes
  int position_bytes;
  GradSum* histograms;  // [slot][bin]
  GrowingNode* nodes;   // these five by node
  NodeList* node_lists;
  Route* routes;
  // The ColumnCopy::strides_before the split's feature, with kWideColumn if it takes two bytes.
  // Without a copy, the feature.
  uint32_t* split_columns;
  uint32_t* right_bins;
  const uint32_t* tree_features;  // each tree's sample, as a set; null if it has them all

  __host__ __device__ int64_t rows() const { return job.bins.page.rows; }
  __host__ __device__ int64_t padded_rows() const { return (rows() + kQuad - 1) / kQuad * kQuad; }
  // Where a tree's part of the lists starts.
  __device__ uint32_t list_start(int32_t tree, bool narrow_tier) const {
    return tree * (narrow_tier ? rows() : padded_rows());
  }

  // The outputs of one tree share a sample of features.
  __host__ __device__ int32_t samples() const { return job.multi_output ? 1 : job.trees; }
  __device__ const uint32_t* features_of(int32_t tree) const {
    return tree_features + int64_t{job.multi_output ? 0 : tree} * job.choice.words();
  }
  // The histograms of other features hold nothing of use.
  __device__ bool has_feature(int32_t tree, int32_t feature) const {
    return !tree_features || math::bit_at(features_of(tree), feature);
  }

  __device__ GradSum* histogram(int64_t slot) const {
    return in_global(histograms) + slot * job.bins.total_bins;
  }

  // The node at `index` of the batch, or -1 beyond the level's end.
  __device__ int32_t node_at(const NodeBatch& batch, int32_t index) const {
    const int32_t node = (*levels)[batch.depth] + batch.first + index;
    return index < batch.count && node < (*levels)[batch.depth + 1] ? node : -1;
  }

  // Where a node's rows are, if they were listed.
  __device__ ListRange list_of(int32_t node, bool built) const {
    const NodeList own = node_lists[node];
    if (built) return {own.shared.begin, own.shared.begin + own.listed};
    return {own.shared.end - own.listed, own.shared.end};
  }

  // The node to build histogram `build` of the batch from. It is -1 beyond the level's end.
  __device__ BuildNode node_to_build(const NodeBatch& batch, int32_t build) const {
    const int32_t node = node_at(batch, batch.subtract ? 2 * build : build);
    if (node < 0) return {-1};
    const bool built = nodes[node].built;
    return {node + (batch.subtract && !built), nodes[node].tree, built || batch.subtract};
  }
  __device__ BuildRows rows_of(BuildNode node) const {
    return {node.id < 0 ? ListRange{} : list_of(node.id, node.built), node.tree};
  }

  // A range with room for a node's rows, listed or not.
  __device__ ListRange room_of(int32_t node, bool built) const {
    if (built) return list_of(node, true);
    const ListRange shared = node_lists[node].shared;
    const int32_t sibling = job.trees + ((node - job.trees) ^ 1);
    return {shared.begin + node_lists[sibling].listed, shared.end};
  }
};

// Only blocks that are all resident at once can use the time. Without rows, some of the kernels
// that they expect to follow are not launched.
inline HeadStart head_start(const Gpu& gpu, const Growth& growth, dim3 blocks) {
  return {growth.rows() > 0 && int64_t{blocks.x} * blocks.y <= 4 * gpu.multiprocessors};
}

// quantise.cu. With a `loss`, the job's gradients are not yet computed.
void count_magnitudes(const Gpu& gpu, const Growth& growth, const std::optional<LossOfRows>& loss);
// Needs the magnitudes; clears the first `node_capacity` nodes and opens the roots.
void open_roots(const Gpu& gpu, const Growth& growth, const std::optional<LossOfRows>& loss,
                int32_t node_capacity);

// bin_sources.cu. Needs Growth::tree_features. Their memory is from `scratch`.
std::vector<BinSource> bin_sources(const Gpu& gpu, const Growth& growth, Scratch& scratch);

// histogram.cu. The batch's slots must be `cleared`, unless clears_as_it_builds.
bool clears_as_it_builds(const Gpu& gpu, const Growth& growth, std::span<const BinSource> sources);
void build_histograms(const Gpu& gpu, const Growth& growth, const BinSource& source,
                      const NodeBatch& batch, bool cleared);

// splits.cu. Several candidates for each node: candidate c of node i is at c * batch.count + i.
struct Candidates {
  const Split* splits;
  int32_t per_node;
};
Candidates find_splits(const Gpu& gpu, const Growth& growth, const NodeBatch& batch,
                       AllowedFeatures allowed, Scratch& scratch);
// multi_output_splits.cu
Candidates find_multi_output_splits(const Gpu& gpu, const Growth& growth, const NodeBatch& batch,
                                    AllowedFeatures allowed, Scratch& scratch);

// feature_choice.cu. The first returns Growth::tree_features.
const uint32_t* sample_tree_features(const Gpu& gpu, const Growth& growth, Scratch& scratch);
AllowedFeatures choose_features(const Gpu& gpu, const Growth& growth, const NodeBatch& batch,
                                Scratch& scratch);

// children.cu. The node arrays must have room for two children of each node. `launches` counts
// this function's launches for the job.
void open_children(const Gpu& gpu, const Growth& growth, const NodeBatch& batch,
                   Candidates candidates, uint32_t& launches);
// Follows a change that the host has made to a level and its children, which now end at `end`.
void reopen_children(const Gpu& gpu, const Growth& growth, int32_t depth, int32_t end);

// shallow_levels.cu. The second does the work of move_rows_down and build_histograms for a whole
// level, if the first allows. It counts rows without a gradient, so no earlier level may have
// lists.
bool sums_as_it_moves(const Gpu& gpu, const Growth& growth, std::span<const BinSource> sources,
                      const NodeBatch& batch);
void move_and_sum(const Gpu& gpu, const Growth& growth, const BinSource& source,
                  const NodeBatch& batch);

// partition.cu. The first is for a level that subtracts, before its rows move.
void choose_built_children(const Gpu& gpu, const Growth& growth, int32_t depth);
void move_rows_down(const Gpu& gpu, const Growth& growth, int32_t depth, bool subtract);
void add_last_leaves(const Gpu& gpu, const Growth& growth, int32_t depth);

}  // namespace isoboost::gpu
