// The operations that grow trees.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/memory.h"
#include "base/scratch.h"
#include "kernels/binning/bin_page.h"
#include "kernels/tree/category_router.h"
#include "kernels/tree/feature_choice.h"
#include "kernels/tree/leaf_fit.h"
#include "kernels/tree/node.h"
#include "kernels/tree/output_sketch.h"
#include "kernels/tree/row_sample.h"

namespace isoboost {

constexpr int64_t kColumnAlignment = 128;  // of TrainingBins::column_stride

// Bins as training needs them.
struct TrainingBins {
  BinPage page;
  // The same bins, feature-major, for sending rows down a tree; if sparse, see index_entries.
  const void* columns;
  int64_t column_stride;
  std::span<const FeatureBins> host_features;
  const int32_t* categorical_features;
  int32_t categorical_count;
  uint32_t total_bins;
  uint32_t most_bins;       // of any one feature
  uint32_t category_words;  // the 32-bit words of a set of any categorical feature's bins
  // All features, with those of few values first, where there are enough to search them apart.
  const int32_t* search_order;
  int32_t few_valued_count;
};

constexpr int32_t kMostTreesTogether = 1024;

// Trees to grow together, one for each of some outputs, or the copies of one with vector leaves.
struct TreeJob {
  TrainingBins bins;
  SplitParams rule;
  int32_t trees;
  const Gradient* gradients;  // [tree][row]
  float* margins;             // [tree][row]
  int32_t max_slots;          // histograms that may be in memory at once
  int64_t max_nodes;          // of all the trees together
  bool only_shard;
  Gradient*
      reusable_gradients;  // the same gradients, if nothing needs them after this job; else null
  bool sampled;            // many gradients are zero
  FeatureChoice choice;
  uint32_t first_tree;  // its number within the round, which keys its draws
  bool multi_output;    // the trees are copies of one
  int32_t* leaves;      // which then gives each row its leaf_number, in place of a margin

  HOST_DEVICE int32_t outputs_per_tree() const { return multi_output ? trees : 1; }
  HOST_DEVICE uint32_t tree_number(int32_t tree) const {
    return first_tree + (multi_output ? 0 : tree);
  }
};

// Finished trees, still in the back end's memory.
struct GrownTrees {
  Buffer<GrowingNode> nodes;
  Buffer<uint32_t> right_bins;  // category_words for each node
};

// Structures that hold nothing but int64_t, in the form that shards sum.
template <class T>
std::span<int64_t> as_integers(T* data, size_t count) {
  return {reinterpret_cast<int64_t*>(data), count * (sizeof(T) / sizeof(int64_t))};
}

// The steps of growing one job's trees, in the order of their calls. A step that returns a span
// leaves this shard's share there, and the next step expects the sum over all shards.
class TreeBuilder {
 public:
  virtual ~TreeBuilder() = default;

  virtual std::span<int64_t> count_magnitudes() = 0;
  // Chooses each tree's scale and opens its root.
  virtual void quantise() = 0;
  virtual std::span<int64_t> root_sums(int32_t tree) = 0;

  // For each level, batch by batch:
  virtual std::span<int64_t> build_histograms(const NodeBatch& batch) = 0;
  // Gives each node its best split, if any, and appends its children to the next level.
  virtual void split_nodes(const NodeBatch& batch) = 0;

  // The size of the next level. Optional, since it makes the host wait.
  virtual int32_t count_children(int32_t depth) = 0;
  // The table from node `first` to the end of the next level. The host waits.
  virtual std::vector<GrowingNode> read_nodes(int32_t depth, int32_t first) = 0;
  // Puts that part back, in which splits of this level may be undone and their children gone.
  virtual void write_nodes(int32_t depth, int32_t first, std::span<const GrowingNode> nodes) = 0;
  // Sends the level's rows to their children. `subtract` is that of the next level's batches.
  virtual void partition(int32_t depth, bool subtract) = 0;
  // In place of the last partition: adds each row's leaf to its margin.
  virtual GrownTrees finish(int32_t depth) = 0;
};

class TreeOps {
 public:
  // Adds each row to its bucket, of which there are kMvsBuckets.
  virtual void count_mvs_scores(const GradientColumns& gradients, MvsBucket* buckets) = 0;
  virtual void sample_rows(const RowSample& sample) = 0;
  virtual void sketch_gradients(const OutputSketch& sketch) = 0;
  virtual void run_leaf_pass(LeafPass pass, const LeafFit& fit) = 0;
  // Trees are grown together until they have about this many rows between them.
  virtual int64_t rows_at_once() const = 0;
  // The builder takes its working memory from the caller's open frame.
  virtual std::unique_ptr<TreeBuilder> start_trees(const TreeJob& job, Scratch& scratch) = 0;

 protected:
  ~TreeOps() = default;
};

}  // namespace isoboost
