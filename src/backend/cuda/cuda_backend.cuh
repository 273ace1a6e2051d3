// The back end for one GPU.
#pragma once

#include <optional>

#include "backend/backend.h"
#include "backend/cuda/runtime/launch.cuh"
#include "backend/cuda/runtime/side_stream.cuh"

namespace isoboost::gpu {

class CudaBackend final : public Backend {
 public:
  // The stream of an `urgent` one gets the GPU's processors first.
  explicit CudaBackend(int ordinal, bool urgent = false);
  ~CudaBackend() override;

  // In a lane, this has the lane's share of the processors.
  const Gpu& gpu() const {
    const LaunchGroup* group = LaunchGroup::of(gpu_.stream);
    return group ? group->gpu() : gpu_;
  }
  GraphCache& graphs() { return graphs_; }

  // backend.cu
  Device device() const override;
  void* allocate(size_t bytes) override;
  void release(void* data) noexcept override;
  void zero(void* data, size_t bytes) override;
  void copy(void* to, const void* from, size_t bytes) override;
  void wait() override;
  void trim() noexcept override;
  void follow_stream(uintptr_t stream) override;
  void while_current(const std::function<void()>& work) override;
  uintptr_t stream() const override;
  int64_t spare_bytes() override;
  Backend& beside() override;
  std::string card_id() const override;

  // runtime/lanes.cu
  std::unique_ptr<Lanes> open_lanes(int count) override;

  // runtime/peers.cu
  void send(Backend& target, void* to, const void* from, size_t bytes) override;
  void add_integers(int64_t* totals, const int64_t* terms, int64_t count) override;
  void follow(Backend& other, Ordering why) override;
  std::shared_ptr<int64_t[]> mapped_integers(size_t count) override;
  void tally(int64_t* total, const int64_t* step) override;

  // runtime/transfers.cu
  void transfer(void* to, const void* from, size_t bytes) override;
  void make_on_host(void* to, size_t bytes, int threads, const MakeBytes& make) override;

  // data/input.cu
  void to_float(const ArrayView& source, float missing, FloatSink out) override;
  std::vector<Rounding> find_rounding(const ArrayView& source, float missing) override;
  void read_exact(const ArrayView& column, ExactEntry* out) override;
  void fill(float* out, int64_t size, float value) override;
  int64_t find_invalid(const float* values, int64_t size, ValueRule rule) override;
  std::vector<uint32_t> column_flags(const FloatView& values) override;
  void align_columns(const RowSource& rows, const ColumnSource* sources, int32_t count,
                     const float* codes, float* out) override;
  void gather_rows(const RowGather& job) override;
  Fingerprint fingerprint(const FloatView& values) override;

  // binning/cuts.cu
  Magnitudes count_magnitudes(const float* values, int64_t size) override;
  std::vector<uint32_t> count_bytes(const ArrayView& bytes) override;
  std::vector<ColumnSummary> summarise_columns(const FloatView& values, CutWeights weights,
                                               std::span<const ColumnRequest> requests) override;
  std::vector<ColumnBuckets> count_buckets(const FloatView& values, CutWeights weights,
                                           std::span<const BucketRequest> requests) override;

  // binning/bins.cu
  void bin_values(const FloatView& values, const BinPage& out, int64_t first_row) override;
  void transpose_bins(const BinPage& page, const ColumnCopy& out) override;

  // data/sparse_input.cu
  int64_t read_indices(const ArrayView& source, int64_t limit, uint32_t* out) override;
  bool rows_are_ordered(const SparseView& view) override;
  SparseArrays canonicalize_entries(const StoredEntries& stored) override;
  void entries_to_dense(const SparseView& view, float* out) override;
  void gather_entries(const EntryGather& job) override;
  void align_entries(const RowSource& rows, const ColumnSource* targets, const float* codes,
                     uint32_t* indices, float* values) override;

  // binning/sparse_bins.cu
  std::vector<ColumnProfile> profile_columns(const SparseView& view) override;
  std::vector<ColumnSummary> summarise_entries(const SparseView& view, CutWeights weights,
                                               std::span<const ColumnRequest> requests,
                                               std::span<const uint32_t> counts) override;
  std::vector<ColumnBuckets> count_entry_buckets(const SparseView& view, CutWeights weights,
                                                 std::span<const BucketRequest> requests) override;
  void bin_entries(const SparseView& view, const BinPage& out) override;
  Buffer<std::byte> index_entries(const BinPage& page, uint32_t total_bins,
                                  Memory& storage) override;

  // objective/gradients.cu
  void compute_gradients(const LossSpec& loss, const ScoredRows& scored, Gradient* out) override;

  // objective/selection.cu
  std::vector<int64_t> count_digits(const DigitCount& count) override;

  // objective/sorted_scan.cu
  void run_scan_pass(ScanPass pass, const SortedScan& job) override;

  // metric/row_terms.cu
  double largest_term(const RowTerms& terms) override;
  LongSum sum_terms(const RowTerms& terms, double scale) override;
  void queue_term_sum(const RowTerms& terms, TermSum* out) override;

  // predict/links.cu
  void write_predictions(Link link, const ScoredRows& scored, float* out) override;

  // metric/query_sort.cu
  void rank_rows(const RankInput& input, Ranking out, Scratch& scratch) override;

  // objective/lambdamart.cu
  void run_lambdamart_pass(LambdaMartPass pass, const LambdaMartJob& job) override;
  void add_top_k_pairs(const LambdaMartJob& job) override;

  // metric/top_k.cu
  std::vector<uint32_t> select_top_k(const RankInput& input, uint32_t positions, uint32_t depth,
                                     uint32_t* rows, Scratch& scratch) override;

  // metric/top_ranks.cu
  void sum_top_ranks(const RankInput& input, const RankSum& wanted, QuerySum* sums,
                     Scratch& scratch) override;

  // metric/rank_sums.cu
  void find_max_labels(const QueriesView& queries, const float* labels, uint32_t positions,
                       uint32_t* max_labels) override;
  void exclusive_scan(uint64_t* values, int64_t size, Scratch& scratch) override;
  Totals scan_gains(const GainItems& items, uint32_t size, uint64_t* totals,
                    Scratch& scratch) override;
  void sum_rank_terms(const RankTerms& terms, QuerySum* sums) override;
  void sums_to_doubles(const QuerySum* sums, int32_t count, double* values) override;
  void partition_by_gain(const RankedRows& rows, const uint32_t* from, uint32_t* to) override;
  void average_queries(const QueryValues& queries, const QueryMean* first, QueryMean* out) override;

  // metric/wide_scores.cu
  void untie_scores(const QueriesView& queries, const ArrayView& exact, float* scores,
                    Scratch& scratch) override;
  void shift_values(const ShiftedValues& values) override;

  // tree/sampling.cu
  void count_mvs_scores(const GradientColumns& gradients, MvsBucket* buckets) override;
  void sample_rows(const RowSample& sample) override;
  void sketch_gradients(const OutputSketch& sketch) override;

  // tree/grown_walk.cu
  void add_grown_leaves(const GrownWalk& job) override;

  // tree/packed_sums.cu
  void pack_sums(const PackedSums& job) override;
  void unpack_sums(const PackedSums& job) override;

  // tree/leaf_fit.cu
  void run_leaf_pass(LeafPass pass, const LeafFit& fit) override;

  // tree/builder.cu
  int64_t rows_at_once() const override;
  std::unique_ptr<TreeBuilder> start_trees(const TreeJob& job, Scratch& scratch) override;

  // derived/derived.cu
  void collect_keys(const KeyCollection& job) override;
  void sum_cells(const CellSummation& job) override;
  void write_derived(const DerivedRows& job) override;
  void credit_columns(const ColumnCredit& job, int64_t items) override;

  // linear/linear.cu
  LargestTerms find_largest_terms(const Coordinate& coordinate, Scratch& scratch) override;
  TermSums sum_coordinate(const Coordinate& coordinate, Derivatives scale,
                          Scratch& scratch) override;
  void move_gradients(const Coordinate& coordinate, float step) override;
  void add_linear_terms(const LinearRows& model, float* margins) override;
  void explain_linear(const LinearExplanation& job) override;

  // predict/predict.cu
  void route_rows(const ForestView& forest, const RowSource& rows, int32_t* leaves) override;
  void add_leaves(const ForestView& forest, const RowSource& rows, float* margins) override;
  void find_leaves(const ForestView& forest, const RowSource& rows, int64_t first, int64_t count,
                   float* out) override;

  // predict/shap.cu
  void explain(const ShapJob& job) override;

 private:
  class GpuLanes;

  std::unique_ptr<SideStream> borrow_stream();
  void return_stream(std::unique_ptr<SideStream> side) noexcept;
  // What the pool holds but has not given out.
  uint64_t idle_pool_bytes() const noexcept;
  void enable_access_to(int ordinal);
  // Makes a transfer and returns true if either side is on another GPU.
  bool transfer_between_gpus(void* to, const void* from, size_t bytes);

  int ordinal_;
  std::optional<VirtualGpu> pretence_;
  Gpu gpu_;
  SharedAllowances allowances_;
  GraphCache graphs_;
  std::once_flag made_beside_;
  std::shared_ptr<CudaBackend> beside_;
  std::mutex idle_mutex_;
  std::vector<std::unique_ptr<SideStream>> idle_streams_;
  std::atomic<int> open_streams_ = 0;  // of all threads' Lanes
  std::atomic<int> open_lanes_ = 0;
  std::atomic<uint64_t> peers_ = 0;  // a bit for each GPU that enable_access_to has seen
  cudaMemPool_t pool_ = nullptr;     // null where the GPU has no stream-ordered allocator
};

}  // namespace isoboost::gpu
