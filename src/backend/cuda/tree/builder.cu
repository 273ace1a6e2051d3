#include <optional>

#include "backend/cuda/cuda_backend.cuh"
#include "backend/cuda/data/sparse.cuh"
#include "backend/cuda/tree/growth.cuh"

namespace isoboost::gpu {
namespace {

constexpr int64_t kFirstNodeCapacity = 8192;
constexpr int32_t kSlotsClearedAhead = 1024;

// The nodes of the last level are never stored as positions, and they are about half of all.
int position_bytes(const TreeJob& job) {
  const int64_t stored = job.max_nodes / 2;
  return stored <= 256 ? 1 : stored <= 65536 ? 2 : 4;
}

class CudaTreeBuilder final : public TreeBuilder {
 public:
  CudaTreeBuilder(CudaBackend& backend, const TreeJob& job, Scratch& scratch)
      : backend_(backend), gpu_(backend.gpu()), scratch_(scratch), level_end_(job.trees) {
    if (job.trees == 1 && job.reusable_gradients && job.last_scales) {
      loss_ = withdraw_gradients(gpu_, job.gradients, job.bins.page.rows);
    }
    growth_.job = job;
    const int64_t tree_rows = growth_.padded_rows() * job.trees;
    // What else must start as zeros lies just before the histograms, so that one call clears all.
    const size_t counts = (job.trees * (sizeof(GradientMagnitudes) + sizeof(RoundedAhead)) +
                           kMostOpeningBlocks * sizeof(uint64_t)) /
                          sizeof(GradSum);
    GradSum* sums = scratch.take<GradSum>(counts + size_t{job.bins.total_bins} * job.max_slots);
    auto* magnitudes = reinterpret_cast<GradientMagnitudes*>(sums);
    auto* rounded = reinterpret_cast<RoundedAhead*>(magnitudes + job.trees);
    growth_ = {.job = job,
               .magnitudes = magnitudes,
               .scales = scratch.take<TreeScale>(job.trees),
               .rounded = rounded,
               .levels = scratch.take<LevelStarts>(1),
               .opened = reinterpret_cast<uint64_t*>(rounded + job.trees),
               .narrow = scratch.take<NarrowGradient>(tree_rows),
               .lists = job.reusable_gradients
                            ? reinterpret_cast<ListedRow*>(job.reusable_gradients)
                            : scratch.take<ListedRow>(tree_rows),
               .positions = scratch.take<std::byte>(tree_rows * position_bytes(job)),
               .position_bytes = position_bytes(job),
               .histograms = sums + counts};
    // Shards have their launches ordered by other threads, which cannot release this one's.
    if (job.only_shard && !LaunchGroup::of(gpu_.stream)) {
      launches_.emplace(gpu_, gpu_.stream, backend.graphs());
    }
    growth_.tree_features = sample_tree_features(gpu_, growth_, scratch);
    sources_ = bin_sources(gpu_, growth_, scratch);
    // A sum over shards reads even the slots of nodes that do not exist.
    clears_ = !job.only_shard || !clears_as_it_builds(gpu_, growth_, sources_);
    clean_end_ = clears_ ? std::min(job.max_slots, kSlotsClearedAhead) : 0;
    backend_.zero(sums, (counts + size_t{job.bins.total_bins} * clean_end_) * sizeof(GradSum));
    job.max_nodes <= kFirstNodeCapacity ? take_all_nodes() : reserve_nodes(kFirstNodeCapacity);
  }

  std::span<int64_t> count_magnitudes() override {
    gpu::count_magnitudes(gpu_, growth_, loss_);
    return as_integers(growth_.magnitudes, growth_.job.trees);
  }

  void quantise() override {
    open_roots(gpu_, growth_, loss_, static_cast<int32_t>(nodes_.size()));
  }

  std::span<int64_t> root_sums(int32_t tree) override {
    return as_integers(&growth_.nodes[tree].sums, 1);
  }

  std::span<int64_t> build_histograms(const NodeBatch& batch) override {
    const size_t bins = growth_.job.bins.total_bins;
    const auto sums =
        as_integers(growth_.histograms + bins * batch.first_slot, bins * batch.builds());
    const int32_t end = batch.first_slot + batch.builds();
    if (clears_ && (batch.first_slot < clean_begin_ || end > clean_end_)) {
      backend_.zero(sums.data(), sums.size_bytes());
    }
    clean_begin_ = std::max(clean_begin_, end);
    if (batch.depth > 0 && batch.first == 0) {
      if (!has_lists_ && batch.count >= children_ &&
          sums_as_it_moves(gpu_, growth_, sources_, batch)) {
        move_and_sum(gpu_, growth_, sources_[0], batch);
        return sums;
      }
      move_rows_down(gpu_, growth_, batch.depth - 1, batch.subtract);
      has_lists_ = true;
    }
    if (growth_.job.bins.page.is_sparse()) {
      build_sparse_histograms(backend_, growth_, batch, scratch_);
    }
    for (const BinSource& source : sources_)
      gpu::build_histograms(gpu_, growth_, source, batch, clears_);
    return sums;
  }

  void split_nodes(const NodeBatch& batch) override {
    children_ = 2 * (batch.first + batch.count);
    reserve_nodes(level_end_ + children_);
    const Scratch::Frame frame(scratch_);
    const AllowedFeatures allowed = choose_features(gpu_, growth_, batch, scratch_);
    const auto search = growth_.job.outputs_per_tree() > 1 ? find_multi_output_splits : find_splits;
    open_children(gpu_, growth_, batch, search(gpu_, growth_, batch, allowed, scratch_), openings_);
  }

  int32_t count_children(int32_t depth) override {
    LevelStarts levels = download(backend_, growth_.levels, 1)[0];
    level_end_ = levels[depth + 1];
    children_ = levels[depth + 2] - levels[depth + 1];
    return static_cast<int32_t>(children_);
  }

  std::vector<GrowingNode> read_nodes(int32_t depth, int32_t first) override {
    // Once the level's end is known, its nodes tell where their children end, which saves a wait.
    if (!rewritten_) count_children(depth);
    auto nodes = download(backend_, growth_.nodes + first, level_end_ + children_ - first);
    int64_t end = level_end_;
    for (const GrowingNode& node : std::span(nodes).first(level_end_ - first)) {
      if (node.left >= end) end = node.left + 2;
    }
    nodes.resize(end - first);
    return nodes;
  }

  void write_nodes(int32_t depth, int32_t first, std::span<const GrowingNode> nodes) override {
    const auto end = static_cast<int32_t>(first + nodes.size());
    // The driver has read ordinary memory by the time that this returns.
    backend_.copy(growth_.nodes + first, nodes.data(), nodes.size_bytes());
    rewritten_ = true;
    children_ = end - level_end_;
    reopen_children(gpu_, growth_, depth, end);
  }

  // The rows move with the next level's first histograms, which may share their pass.
  void partition(int32_t depth, bool subtract) override {
    if (subtract) choose_built_children(gpu_, growth_, depth);
    level_end_ += children_;
  }

  GrownTrees finish(int32_t depth) override {
    add_last_leaves(gpu_, growth_, depth);
    if (launches_) check(launches_->release(), "launching a kernel");
    if (LaunchGroup* group = LaunchGroup::of(gpu_.stream)) group->pause();
    return {std::move(nodes_), std::move(right_bins_)};
  }

 private:
  // Tables that cannot grow need no call of the driver, which would queue the held launches.
  void take_all_nodes() {
    const int64_t count = growth_.job.max_nodes;
    nodes_ = scratch_.keep<GrowingNode>(count);
    right_bins_ = scratch_.keep<uint32_t>(count * growth_.job.bins.category_words);
    backend_.zero(right_bins_.data(), right_bins_.bytes());
    growth_.nodes = nodes_.data();
    growth_.node_lists = scratch_.take<NodeList>(count);
    growth_.routes = scratch_.take<Route>(count);
    growth_.split_columns = scratch_.take<uint32_t>(count);
    growth_.right_bins = right_bins_.data();
  }

  // Keeps the `held` elements at `old`. What is added is zero if `clear`.
  template <class T>
  T* enlarge(Buffer<T>& buffer, const T* old, size_t held, size_t size, bool clear) {
    Buffer<T> larger(backend_, size);
    backend_.copy(larger.data(), old, held * sizeof(T));
    if (clear) backend_.zero(larger.data() + held, (size - held) * sizeof(T));
    buffer = std::move(larger);
    return buffer.data();
  }

  void reserve_nodes(int64_t count) {
    const auto held = static_cast<int64_t>(nodes_.size());
    if (count <= held) return;
    count = std::max(count, std::min(2 * held, growth_.job.max_nodes));
    // The first table is cleared as the roots are opened, which saves a launch.
    growth_.nodes = enlarge(nodes_, growth_.nodes, held, count, held > 0);
    // These are read only where written, unless they are copied as they grow.
    const bool may_grow = count < growth_.job.max_nodes;
    growth_.node_lists = enlarge(node_lists_, growth_.node_lists, held, count, may_grow);
    growth_.routes = enlarge(routes_, growth_.routes, held, count, may_grow);
    growth_.split_columns = enlarge(split_columns_, growth_.split_columns, held, count, may_grow);
    const int64_t words = growth_.job.bins.category_words;
    growth_.right_bins =
        enlarge(right_bins_, growth_.right_bins, held * words, count * words, true);
  }

  CudaBackend& backend_;
  const Gpu& gpu_;
  Scratch& scratch_;
  Growth growth_;
  std::vector<BinSource> sources_;  // none for sparse bins
  std::optional<LossOfRows> loss_;
  uint32_t openings_ = 0;
  Buffer<GrowingNode> nodes_;
  Buffer<NodeList> node_lists_;
  Buffer<Route> routes_;
  Buffer<uint32_t> split_columns_;
  Buffer<uint32_t> right_bins_;
  // Upper bounds on the end of the current level and on the size of the next.
  int64_t level_end_;
  int64_t children_ = 0;
  bool rewritten_ = false;  // by the host, from which level on `level_end_` is exact
  bool has_lists_ = false;
  bool clears_ = true;  // the slots, before they are built
  // These slots are still zero.
  int32_t clean_begin_ = 0;
  int32_t clean_end_ = 0;
  std::optional<LaunchGroup> launches_;
};

}  // namespace

// Enough to fill the GPU, while the lists stay a small part of its memory.
int64_t CudaBackend::rows_at_once() const { return int64_t{1} << 24; }

std::unique_ptr<TreeBuilder> CudaBackend::start_trees(const TreeJob& job, Scratch& scratch) {
  return std::make_unique<CudaTreeBuilder>(*this, job, scratch);
}

}  // namespace isoboost::gpu
