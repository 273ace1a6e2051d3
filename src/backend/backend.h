// The few coarse operations that a device supplies. src/cpu and src/cuda implement them in files of
// matching names, with equal results.
//
// Pointers and views refer to the back end's own memory. On a GPU an operation only queues work,
// unless it returns a value to the host.
#pragma once

#include <functional>
#include <string>

#include "base/memory.h"
#include "base/scratch.h"
#include "kernels/binning/key_ranges.h"
#include "kernels/binning/quantile.h"
#include "kernels/data/row_source.h"
#include "kernels/data/value_rule.h"
#include "kernels/metric/query_mean.h"
#include "kernels/metric/terms.h"
#include "kernels/objective/lambdamart/job.h"
#include "kernels/predict/forest_walk.h"
#include "kernels/predict/shap_job.h"
#include "kernels/tree/feature_choice.h"
#include "kernels/tree/leaf_fit.h"
#include "kernels/tree/node.h"
#include "kernels/tree/output_sketch.h"
#include "kernels/tree/row_sample.h"
#include "math/fingerprint.h"

namespace isoboost {

struct ColumnProfile;
struct EntryGather;
struct SparseArrays;
struct StoredEntries;
struct DigitCount;
struct OrderedJob;
struct RegressionLoss;
enum class OrderedPass : uint8_t;

enum ColumnFlags : uint32_t { kHasMissing = 1, kHasInfinity = 2 };

HOST_DEVICE uint32_t flags_of(float value) {
  return math::is_nan(value) * kHasMissing | (math::abs(value) == math::infinity()) * kHasInfinity;
}

// A column's distinct values in rising order if it has at most `max_values`. Otherwise that many
// quantiles, for a numeric column.
struct ColumnSummary {
  bool complete = true;
  std::vector<float> distinct;
  std::vector<Quantile> quantiles;
};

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
constexpr int32_t kMostCopies = 65535;

// Trees to grow together, one for each of some outputs, or the copies of one with vector leaves.
struct TreeJob {
  TrainingBins bins;
  SplitRule rule;
  int32_t trees;
  const Gradient* gradients;  // [tree][row]
  float* margins;             // [tree][row]
  int32_t max_slots;          // histograms that may be in memory at once
  int64_t max_nodes;          // of all the trees together
  bool only_shard;
  Gradient* spent;  // the same gradients, if nothing needs them after this job; else null
  bool sampled;     // many gradients are zero
  FeatureChoice choice;
  uint32_t first_tree;  // its number within the round, which keys its draws
  bool joint;           // the trees are copies of one
  int32_t* leaves;      // which then gives each row its leaf_number, in place of a margin

  HOST_DEVICE int32_t copies() const { return joint ? trees : 1; }
  HOST_DEVICE uint32_t tree_number(int32_t tree) const { return first_tree + (joint ? 0 : tree); }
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

class Backend : public Memory {
 public:
  // ---- shards ----
  // Copies to the memory of a back end of the same kind, without waiting. The copy follows the work
  // queued on both, and precedes their later work.
  virtual void send(Backend& target, void* to, const void* from, size_t bytes) = 0;
  virtual void add_integers(int64_t* totals, const int64_t* terms, int64_t count) = 0;
  // For other libraries: makes this the thread's device during a call; gives its cudaStream_t.
  virtual void while_current(const std::function<void()>& work) { work(); }
  virtual uintptr_t stream() const { return 0; }

  // ---- input ----
  // Orders later work after what is now queued on a caller's stream (see IsoArray).
  virtual void follow_stream(uintptr_t stream) = 0;
  // Values equal to `missing` become NaN.
  virtual void to_float(const ArrayView& source, float missing, FloatSink out) = 0;
  virtual void fill(float* out, int64_t size, float value) = 0;
  // The index of the first value that breaks the rule, or `size`.
  virtual int64_t find_invalid(const float* values, int64_t size, ValueRule rule) = 0;
  virtual std::vector<uint32_t> column_flags(const FloatView& values) = 0;
  // Writes row-major floats with one column for each source.
  virtual void align_columns(const RowSource& rows, const ColumnSource* sources, int32_t count,
                             const float* codes, float* out) = 0;
  virtual void gather_rows(const RowGather& job) = 0;
  // The values' places count row by row.
  virtual Fingerprint fingerprint(const FloatView& values) = 0;

  // ---- bins ----
  virtual Magnitudes count_magnitudes(const float* values, int64_t size) = 0;
  virtual std::vector<ColumnSummary> summarise_columns(const FloatView& values, CutWeights weights,
                                                       std::span<const ColumnRequest> requests) = 0;
  // `values` has at least one row.
  virtual std::vector<ColumnCells> count_cells(const FloatView& values, CutWeights weights,
                                               std::span<const CellRequest> requests) = 0;
  virtual void bin_values(const FloatView& values, const BinPage& out) = 0;
  virtual void transpose_bins(const BinPage& page, void* columns, int64_t column_stride) = 0;

  // ---- sparse rows ----
  // Writes the indices to `out`, unless that is null. Returns the place of the first that is not
  // from 0 to below `limit`, or their number.
  virtual int64_t read_indices(const ArrayView& source, int64_t limit, uint32_t* out) = 0;
  // Whether the columns of every row rise. Reads no values.
  virtual bool rows_are_ordered(const SparseView& view) = 0;
  // Sorts the entries, sums those of one cell and drops the missing.
  virtual SparseArrays tidy_entries(const StoredEntries& stored) = 0;
  // Writes the present values among row-major floats.
  virtual void spread_entries(const SparseView& view, float* out) = 0;
  // As gather_row for each chosen row.
  virtual void gather_entries(const EntryGather& job) = 0;
  // As align_entry for each entry.
  virtual void align_entries(const RowSource& rows, const ColumnSource* targets, const float* codes,
                             uint32_t* indices, float* values) = 0;
  virtual std::vector<ColumnProfile> profile_columns(const SparseView& view) = 0;
  // `counts` has the number of entries, at least one, in each request's column.
  virtual std::vector<ColumnSummary> summarise_entries(const SparseView& view, CutWeights weights,
                                                       std::span<const ColumnRequest> requests,
                                                       std::span<const uint32_t> counts) = 0;
  virtual void bin_entries(const SparseView& view, const BinPage& out) = 0;
  // Whatever this back end needs beside sparse bins to grow trees, for TrainingBins::columns.
  // What grows with the entries goes to `storage`.
  virtual Buffer<std::byte> index_entries(const BinPage& page, uint32_t total_bins,
                                          Memory& storage) = 0;

  // ---- rows ----
  // `positive_weight` multiplies the weight of rows whose label is 1.
  virtual void compute_gradients(Loss loss, const ScoredRows& scored, float positive_weight,
                                 Gradient* out) = 0;
  virtual void regression_gradients(const RegressionLoss& loss, const ScoredRows& scored,
                                    Gradient* out) = 0;
  // The mass of each digit.
  virtual std::vector<int64_t> count_digits(const DigitCount& count) = 0;
  virtual void run_ordered_pass(OrderedPass pass, const OrderedJob& job) = 0;
  // The largest magnitude of any weighted term; NaN if one is NaN.
  virtual double largest_term(const RowTerms& terms) = 0;
  // The weighted terms, each times `scale`, which must bring it below 1.
  virtual LongSum sum_terms(const RowTerms& terms, double scale) = 0;
  virtual void write_predictions(Link link, const ScoredRows& scored, float* out) = 0;

  // ---- ranking ----
  // Orders each query's rows by falling score; equal scores keep their order. `out.keys` may be
  // null. Takes up to 12 bytes a row of scratch while it runs, or 8 if given the keys' array.
  virtual void rank_rows(const RankInput& input, Ranking out, Scratch& scratch) = 0;
  // The same, leaving at each position the row of that rank in its query.
  void sort_queries(const QueriesView& queries, const float* scores, uint32_t* order,
                    Scratch& scratch) {
    rank_rows({queries, scores}, {nullptr, order}, scratch);
  }
  // Writes, in their order, rows that include the first `depth` of each query and all that tie with
  // them. Returns where each query's rows start, then their number. `rows` has room for all.
  virtual std::vector<uint32_t> keep_leaders(const RankInput& input, uint32_t positions,
                                             uint32_t depth, uint32_t* rows, Scratch& scratch) = 0;
  // Writes each query's sum without a ranking of all its rows. The term must be one of ranks, the
  // cut-off at most kDeepestTop, and the labels carried. No query is shared among threads or warps.
  virtual void sum_top_ranks(const RankInput& input, const RankSum& wanted, QuerySum* sums,
                             Scratch& scratch) = 0;
  // As raise_tops over all positions. `tops` must be zeroed.
  virtual void find_tops(const QueriesView& queries, const float* labels, uint32_t positions,
                         uint32_t* tops) = 0;
  // Replaces each value with the sum of those before it, modulo 2^64.
  virtual void sum_preceding(uint64_t* values, int64_t size, Scratch& scratch) = 0;
  // The total before each item, then the total of all. `room` has an entry for each of those.
  virtual Totals total_masses(const MassItems& items, uint32_t size, uint64_t* room,
                              Scratch& scratch) = 0;
  // Adds to each query's sum.
  virtual void sum_rank_terms(const RankTerms& terms, QuerySum* sums) = 0;
  // Writes the value of each sum.
  virtual void read_sums(const QuerySum* sums, int32_t count, double* values) = 0;
  // Moves each entry to its split_position.
  virtual void split_by_mass(const RankedRows& rows, const uint32_t* from, uint32_t* to) = 0;
  virtual QueryMean average_queries(const QueryValues& queries, Scratch& scratch) = 0;

  // ---- LambdaMART ----
  virtual void run_lambda_pass(LambdaPass pass, const LambdaJob& job) = 0;
  // Pairs each rank of a query's top with every rank below it. Adds to `shared` and `pulls`, and
  // leaves the sums of the ranks below the top in `out`.
  virtual void add_top_pairs(const LambdaJob& job) = 0;

  // ---- trees ----
  // Adds each row to its bucket, of which there are kPullBuckets.
  virtual void count_pulls(const GradientColumns& gradients, Sums* buckets) = 0;
  virtual void sample_rows(const RowSample& sample) = 0;
  virtual void sketch_gradients(const Sketch& sketch) = 0;
  virtual void run_leaf_pass(LeafPass pass, const LeafFit& fit) = 0;
  // Trees are grown together until they have about this many rows between them.
  virtual int64_t rows_at_once() const = 0;
  // The builder takes its working memory from the caller's open frame.
  virtual std::unique_ptr<TreeBuilder> start_trees(const TreeJob& job, Scratch& scratch) = 0;
  // Adds each row's leaves to its output-major margins, in tree order.
  virtual void add_leaves(const ForestView& forest, const RowSource& rows, float* margins) = 0;
  // For `count` rows from `first` on, writes [row][tree]: the leaf's number in the model's tree.
  virtual void find_leaves(const ForestView& forest, const RowSource& rows, int64_t first,
                           int64_t count, float* out) = 0;
  virtual void explain(const ShapJob& job) = 0;
};

// `threads` of 0 or less means all cores.
std::shared_ptr<Backend> open_cpu(int threads);

// The rest comes from src/cuda, or from its stand-in where the build has no CUDA.
bool built_with_cuda();

struct GpuCensus {
  int count;
  std::string reason;  // why the count is 0
};
GpuCensus count_gpus();

// A card has one back end, which lives while anything uses it. Throws DeviceError if it is
// unusable.
std::shared_ptr<Backend> open_gpu(int ordinal);

// Page-locked host memory, which that card's kernels read and write in place, over the bus. Its
// device() is the card's, and its operations are ordered on the card's stream.
std::shared_ptr<Memory> open_pinned(int ordinal);

// The GPU that holds this address, or the CPU if none does.
Device device_holding(const void* address);

inline std::shared_ptr<Backend> open_backend(Device device, int threads) {
  return device.is_cpu() ? open_cpu(threads) : open_gpu(device.ordinal);
}

}  // namespace isoboost
