#include <functional>
#include <mutex>

#include "backend/cpu/cpu_backend.h"
#include "backend/cpu/magnitudes.h"
#include "backend/cpu/tree/histogram.h"
#include "backend/cpu/tree/splits.h"

namespace isoboost::cpu {
namespace {

VECTORISED GradSum quantise_narrow_rows(const Gradient* gradients, int64_t size, TreeScale scale,
                                        NarrowGradient* __restrict out) {
  static_assert(kRowGrain <= kNarrowSumRows);
  int32_t g = 0;
  uint32_t h = 0;
  for (int64_t i = 0; i < size; ++i) {
    out[i] = quantise_narrow(gradients[i], scale);
    g += narrow_g(out[i]);
    h += narrow_h(out[i]);
  }
  return {g, h};
}

VECTORISED GradSum sum_wide_rows(const Gradient* gradients, int64_t size, TreeScale scale) {
  GradSum sums = {0, 0};
  for (int64_t i = 0; i < size; ++i) sums += quantise_wide(gradients[i], scale);
  return sums;
}

class CpuTreeBuilder final : public TreeBuilder {
 public:
  CpuTreeBuilder(Backend& backend, const TreeJob& job, Scratch& scratch, int threads)
      : backend_(backend),
        job_(job),
        scratch_(scratch),
        threads_(threads),
        rows_(job.bins.page.rows),
        tiles_(tiles_of(job.bins.page)),
        small_parent_rows_(small_parent_rows(job)),
        tree_features_(choose_tree_features(job)),
        magnitudes_(job.trees),
        narrow_(scratch.take<NarrowGradient>(rows_ * job.trees)),
        partition_(job_, scratch, threads),
        histograms_(scratch.take<GradSum>(size_t{job.bins.total_bins} * job.max_slots)),
        level_end_(job.trees) {
    spaces_.reserve(threads);
    for (int thread = 0; thread < threads; ++thread) {
      SearchSpace& space = spaces_.emplace_back(SearchSpace{{scratch, job.bins.most_bins}});
      if (small_parent_rows_ >= 0) space.small.emplace(scratch, job);
    }
  }

  std::span<int64_t> count_magnitudes() override {
    for_each_range([&](int32_t tree, int64_t begin, int64_t size) {
      GradientMagnitudes& own = magnitudes_[tree];
      add_magnitudes<2>(reinterpret_cast<const float*>(job_.gradients + begin), 2 * size,
                        {&own.g, &own.h});
    });
    return as_integers(magnitudes_.data(), magnitudes_.size());
  }

  void quantise() override {
    for (int32_t tree = 0; tree < job_.trees; ++tree) {
      scales_.push_back(
          choose_scale(magnitudes_[tree], job_.rule.min_denominator(), job_.rule.pairwise));
      ranges_.push_back({ScoreScreen::shift_for(scales_.back(), magnitudes_[tree]),
                         magnitudes_[tree].h.negative != 0});
      nodes_.push_back(make_root(tree, scales_.back(), job_.rule));
    }
    std::mutex mutex;
    for_each_range([&](int32_t tree, int64_t begin, int64_t size) {
      const TreeScale& scale = scales_[tree];
      const GradSum sums =
          scale.narrow
              ? WIDEST(quantise_narrow_rows)(job_.gradients + begin, size, scale, narrow_ + begin)
              : WIDEST(sum_wide_rows)(job_.gradients + begin, size, scale);
      const std::lock_guard lock(mutex);
      nodes_[tree].sums += sums;
    });
  }

  std::span<int64_t> root_sums(int32_t tree) override { return as_integers(&nodes_[tree].sums, 1); }

  std::span<int64_t> build_histograms(const NodeBatch& batch) override {
    const auto nodes = nodes_of(batch);
    describe_nodes(batch);
    described_ = batch.first;
    std::vector<HistogramRequest> requests;
    std::vector<uint32_t> joined_sets = sets_;
    for (int32_t i = 0; i < std::ssize(nodes); ++i) {
      if (!batch.is_built(nodes[i]) || summed_[i] == Summed::kNothing) continue;
      const int32_t sibling = batch.subtract ? i ^ 1 : i;
      HistogramRequest& request = requests.emplace_back(requests_[i]);
      if (summed_[i] == Summed::kTreeFeatures || summed_[sibling] == Summed::kTreeFeatures) {
        request.features = as_allowed(tree_features_).set(nodes[i].tree);
      } else if (request.features) {
        uint32_t* both = &joined_sets[int64_t{i} * job_.choice.words()];
        std::transform(both, both + job_.choice.words(), requests_[sibling].features, both,
                       std::bit_or());
        request.features = both;
      }
    }
    GradSum* first = histogram(batch.first_slot);
    GradSum* end = histogram(batch.first_slot + batch.builds());
    // Shards also sum the features that are not needed, and the slots of nodes that do not exist.
    if (!job_.only_shard) {
      std::fill(histogram(batch.first_slot + (sets_.empty() ? std::ssize(requests) : 0)), end,
                GradSum{0, 0});
    }
    cpu::build_histograms(job_.bins, tiles_, requests, scratch_, threads_);
    return as_integers(first, end - first);
  }

  void split_nodes(const NodeBatch& batch) override {
    const int32_t first = level_begin_ + batch.first;
    const auto count = static_cast<int32_t>(nodes_of(batch).size());
    if (count == 0) return;
    if (std::exchange(described_, batch.first) != batch.first) describe_nodes(batch);
    const SplitSearch search = {.job = job_,
                                .batch = batch,
                                .roots = nodes_.data(),
                                .nodes = nodes_of(batch),
                                .requests = requests_,
                                .summed = summed_,
                                .tiles = tiles_,
                                .scales = scales_.data(),
                                .ranges = ranges_.data(),
                                .histograms = histograms_,
                                .allowed = as_allowed(sets_),
                                .of_trees = as_allowed(tree_features_),
                                .spaces = spaces_.data(),
                                .threads = threads_};
    const std::vector<Split> splits =
        job_.outputs_per_tree() > 1 ? find_multi_output_splits(search) : find_splits(search);
    for (int32_t place = 0; place < count; ++place) {
      const int32_t i = batch.index_at(place, job_.outputs_per_tree());
      GrowingNode node = nodes_[first + i];
      const SplitEvaluator evaluator(job_.rule, scales_[node.tree]);
      node.slot = batch.slot(node, i);
      set_node_weight(node, evaluator, job_.rule);
      const double to_beat = score_to_beat(node, evaluator, job_.rule, job_.outputs_per_tree());
      if (accept_split(node, splits[i], to_beat, job_.rule)) {
        node.left = static_cast<int32_t>(nodes_.size());
        for (const int side : {0, 1}) {
          nodes_.push_back(make_child(node, first + i, splits[i].left, side, evaluator, job_.rule));
        }
      }
      nodes_[first + i] = node;
    }
    if (job_.bins.category_words == 0) return;
    right_bins_.resize(size_t{job_.bins.category_words} * level_end_);
    const bool many = int64_t{count} * job_.bins.category_words >= 256;
    parallel_for(many ? threads_ : 1, count, [&](int64_t i, int /*thread*/) {
      write_right_bins(batch, static_cast<int32_t>(i));
    });
  }

  int32_t count_children(int32_t /*depth*/) override {
    return static_cast<int32_t>(nodes_.size()) - level_end_;
  }

  std::vector<GrowingNode> read_nodes(int32_t /*depth*/, int32_t first) override {
    return {nodes_.begin() + first, nodes_.end()};
  }

  void write_nodes(int32_t /*depth*/, int32_t first, std::span<const GrowingNode> nodes) override {
    nodes_.resize(first);
    nodes_.insert(nodes_.end(), nodes.begin(), nodes.end());
  }

  void partition(int32_t depth, bool /*subtract*/) override {
    const int32_t count = count_children(depth);
    partition_.descend(nodes_.data(), right_bins_.data(), level_end_, count);
    level_begin_ = std::exchange(level_end_, level_end_ + count);
    if (!job_.only_shard) return;
    // With no other shard to agree with, row counts are a better guide than hessians.
    for (int32_t i = 0; i < count; i += 2) {
      const bool left_is_smaller = partition_.rows(i) <= partition_.rows(i + 1);
      nodes_[level_begin_ + i].built = left_is_smaller;
      nodes_[level_begin_ + i + 1].built = !left_is_smaller;
    }
  }

  GrownTrees finish(int32_t /*depth*/) override {
    partition_.finish(nodes_.data(), right_bins_.data(), scratch_);
    return {upload(backend_, nodes_), upload(backend_, right_bins_)};
  }

 private:
  // Calls work(tree, begin, size) on ranges of the [tree][row] arrays.
  template <class Work>
  void for_each_range(Work work) {
    const int64_t ranges = math::ceil_div(rows_, kRowGrain);
    parallel_for(threads_, ranges * job_.trees, [&](int64_t task, int /*thread*/) {
      const auto tree = static_cast<int32_t>(task / ranges);
      const int64_t row = task % ranges * kRowGrain;
      work(tree, tree * rows_ + row, std::min(kRowGrain, rows_ - row));
    });
  }

  std::span<const GrowingNode> nodes_of(const NodeBatch& batch) const {
    const int32_t begin = std::min(level_begin_ + batch.first, level_end_);
    return std::span(nodes_).subspan(begin, std::min(batch.count, level_end_ - begin));
  }

  // Draws the features of the batch's nodes, and decides how much of each histogram to sum.
  void describe_nodes(const NodeBatch& batch) {
    const auto nodes = nodes_of(batch);
    const auto count = static_cast<int32_t>(nodes.size());
    sets_ = choose_features(job_, as_allowed(tree_features_), batch.depth, nodes_.data(),
                            level_begin_ + batch.first, count, threads_);
    requests_.clear();
    summed_.clear();
    for (int32_t i = 0; i < count; ++i) {
      const int32_t tree = nodes[i].tree, index = batch.first + i;
      const int64_t rows = partition_.rows(index);
      requests_.push_back({partition_.runs(index),
                           rows,
                           {scales_[tree], job_.gradients + tree * rows_, narrow_ + tree * rows_},
                           histogram(batch.slot(nodes[i], i)),
                           as_allowed(sets_).set(i)});
      const bool small = batch.depth > 0 && rows + partition_.rows(index ^ 1) <= small_parent_rows_;
      const bool kept = job_.outputs_per_tree() > 1 || (!batch.last && rows > small_parent_rows_);
      summed_.push_back(small  ? Summed::kNothing
                        : kept ? Summed::kTreeFeatures
                               : Summed::kOwnFeatures);
    }
  }

  void write_right_bins(const NodeBatch& batch, int32_t index) {
    const int32_t id = level_begin_ + batch.first + index;
    const GrowingNode& node = nodes_[id];
    if (node.left == 0 || node.kind == SplitKind::kThreshold) return;
    if (summed_[index] == Summed::kNothing) {
      sum_one_feature(job_.bins.page, requests_[index], node.feature);
    }
    const CategoryRouter router = {
        job_.rule,          scales_.data(),       nodes_.data(),
        histograms_,        job_.bins.total_bins, job_.outputs_per_tree(),
        batch.output_step()};
    const FeatureBins bins = job_.bins.host_features[node.feature];
    const uint32_t words = job_.bins.category_words;
    for (uint32_t word = 0; word < words; ++word) {
      right_bins_[size_t{words} * id + word] =
          router.right_bins_word(id, bins.first, bins.values, word);
    }
  }

  AllowedFeatures as_allowed(const std::vector<uint32_t>& sets) const {
    return {sets.empty() ? nullptr : sets.data(), job_.choice.words()};
  }

  GradSum* histogram(int64_t slot) const { return histograms_ + slot * job_.bins.total_bins; }

  Backend& backend_;
  TreeJob job_;
  Scratch& scratch_;
  int threads_;
  int64_t rows_;
  std::vector<Tile> tiles_;
  int64_t small_parent_rows_;
  std::vector<uint32_t> tree_features_;
  std::vector<GradientMagnitudes> magnitudes_;
  std::vector<TreeScale> scales_;
  std::vector<GradientRange> ranges_;
  NarrowGradient* narrow_;
  Partition partition_;
  GradSum* histograms_;
  std::vector<SearchSpace> spaces_;
  // These three describe the current batch, as in SplitSearch.
  std::vector<uint32_t> sets_;
  std::vector<HistogramRequest> requests_;
  std::vector<Summed> summed_;
  std::vector<GrowingNode> nodes_;
  std::vector<uint32_t> right_bins_;
  int32_t described_ = 0;  // the first node of the batch that describe_nodes was last given
  int32_t level_begin_ = 0;
  int32_t level_end_;
};

}  // namespace

// Few, so that the histograms in use stay in the cache.
int64_t CpuBackend::rows_at_once() const { return 16384; }

std::unique_ptr<TreeBuilder> CpuBackend::start_trees(const TreeJob& job, Scratch& scratch) {
  return std::make_unique<CpuTreeBuilder>(*this, job, scratch, ThreadLimit::allowed(threads_));
}

}  // namespace isoboost::cpu
