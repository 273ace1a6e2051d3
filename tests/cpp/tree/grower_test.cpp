// Histograms, splits, partitions and margins, on each back end and on several shards.
#include <barrier>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "data/sparse.h"
#include "devices.h"
#include "tree/naive_grower.h"

namespace isoboost {
namespace {

struct Case {
  int64_t rows;
  int32_t features = 5;
  int32_t max_bin = 256;
  int32_t max_depth = 4;
  int32_t trees = 1;
  int32_t categories = 0;  // of the last feature
  int32_t max_histograms = 65536;
  bool outlier = false;       // which forces the wide tier
  bool sparse = false;        // the layout of the bins that are grown on
  double least_support = -1;  // as in SplitParams; if negative, max_cat_to_onehot is 4
  float hessian = 0;          // of every row, unless 0
  int32_t coarse = 0;   // features, from the third on, that have few enough bins for four bits
  bool skewed = false;  // a few rows have most of the gradient, which asks for the wide tier
  float offset = 0;     // of every gradient
  double lambda = 1;
  double min_child_weight = 0.5;
};

std::ostream& operator<<(std::ostream& out, const Case& c) {
  return out << c.rows << " by " << c.features << ", max_bin " << c.max_bin << ", depth "
             << c.max_depth << ", " << c.trees << " trees, " << c.categories << " categories, "
             << c.max_histograms << " histograms" << (c.outlier ? ", outlier" : "")
             << (c.sparse ? ", sparse" : "") << (c.skewed ? ", skewed" : "") << ", " << c.coarse
             << " coarse, offset " << c.offset << ", lambda " << c.lambda << ", min_child_weight "
             << c.min_child_weight;
}

struct Problem {
  explicit Problem(const Case& c)
      : shape(c),
        values(normal_floats(c.rows * c.features, 1, 0.05f)),
        plan{{c.lambda, 0.01, c.min_child_weight, 0, 0.3f, 4, 20}, c.max_depth, c.max_histograms} {
    if (c.least_support >= 0) {
      plan.rule.max_cat_to_onehot = 0;
      plan.rule.least_support = c.least_support;
    }
    Schema schema = {.types = std::vector<std::string>(c.features, "q")};
    if (c.categories > 0) schema.types.back() = "c";
    const std::vector<float> noise = normal_floats(c.rows * c.trees, 2);
    for (int64_t i = 0; i < c.rows * c.trees; ++i) {
      float* row = &values[i % c.rows * c.features];
      float& last = row[c.features - 1];
      if (c.features > 1) row[1] = std::round(row[1]);
      for (int32_t j = 2; i < c.rows && j < 2 + c.coarse; ++j) row[j] = std::round(row[j] * 1.5f);
      if (c.categories > 0 && !std::isnan(last))
        last = static_cast<float>(i % c.rows % c.categories);
      const float signal = std::sin(3 * row[i / c.rows % c.features]) + std::sin(last);
      gradients.push_back({c.offset + noise[i] + (std::isnan(signal) ? 2 : signal),
                           c.hessian > 0 ? c.hessian : 0.5f + std::abs(noise[i])});
    }
    for (int64_t i = 0; c.skewed && i < std::ssize(gradients); ++i) {
      const float weight = values[i % c.rows * c.features] > 1.7f ? 1000 : 1;
      gradients[i] = {gradients[i].g * weight, gradients[i].h * weight};
    }
    if (c.outlier) gradients[0].g = 1e7f;
    cuts = make_cuts(*open_cpu(1), row_major(values.data(), c.rows, c.features), schema, nullptr,
                     c.max_bin);
  }

  std::shared_ptr<const Bins> bins(Backend& backend, int64_t begin, int64_t end) const {
    const auto there = upload(backend, values);
    return std::make_shared<Bins>(
        backend, row_major(there.data() + begin * shape.features, end - begin, shape.features),
        cuts);
  }

  std::shared_ptr<const Bins> sparse_bins(Backend& backend, int64_t begin, int64_t end) const {
    std::vector<uint32_t> starts = {0}, indices;
    std::vector<float> present;
    for (int64_t row = begin; row < end; ++row) {
      for (int32_t column = 0; column < shape.features; ++column) {
        if (std::isnan(values[row * shape.features + column])) continue;
        present.push_back(values[row * shape.features + column]);
        indices.push_back(column);
      }
      starts.push_back(static_cast<uint32_t>(indices.size()));
    }
    const Floats rows =
        as_floats({upload(backend, starts), upload(backend, indices), upload(backend, present)},
                  end - begin, shape.features);
    return std::make_shared<Bins>(backend, rows.source(), cuts);
  }

  Case shape;
  std::vector<float> values;
  std::vector<Gradient> gradients;
  GrowthPlan plan;
  Cuts cuts;
};

struct Grown {
  std::vector<std::vector<GrowingNode>> tables;  // one for each tree
  std::vector<int32_t> roots;
  std::vector<float> margins;
};

// On rows `begin` to `end`.
Grown grow(Backend& backend, Collective& shards, const Problem& problem, int64_t begin, int64_t end,
           TreeScale* last_scales = nullptr) {
  GrowthPlan plan = problem.plan;
  plan.last_scales = last_scales;
  const TrainingSet set(backend, problem.shape.sparse ? problem.sparse_bins(backend, begin, end)
                                                      : problem.bins(backend, begin, end));
  std::vector<Gradient> own;
  for (int32_t tree = 0; tree < problem.shape.trees; ++tree) {
    const auto first = problem.gradients.begin() + tree * problem.shape.rows;
    own.insert(own.end(), first + begin, first + end);
  }
  const auto gradients = upload(backend, own);
  const auto margins = zeroed<float>(backend, own.size());
  Scratch scratch(backend);
  Grown grown;
  const Grower grower = {backend,    shards, scratch,
                         set.view(), plan,   agree_on_sizes(shards, backend, end - begin)};
  for (const GrownGroup& group :
       grower.grow_each({gradients.data(), end - begin, problem.shape.trees}, margins.data())) {
    for (int32_t root = 0; root < group.trees; ++root) {
      grown.tables.push_back(download(group.grown.nodes));
      grown.roots.push_back(root);
    }
  }
  grown.margins = download(margins);
  return grown;
}

NaiveGrower naive_tree(const Problem& problem, const Bins& bins, int32_t tree) {
  const int64_t rows = problem.shape.rows;
  return {bins, problem.plan, std::span(problem.gradients).subspan(tree * rows, rows)};
}

void expect_tree(const Grown& grown, int32_t tree, const NaiveGrower& naive, int64_t begin,
                 int64_t end) {
  const auto fields = [](const GrowingNode& n) {
    return std::tuple(n.sums.g, n.sums.h, n.left != 0, n.feature, n.pivot, static_cast<int>(n.kind),
                      bool{n.missing_left}, bool{n.inverted}, n.value, n.gain);
  };
  std::vector<int32_t> queue = {grown.roots[tree]};
  for (size_t i = 0; i < queue.size(); ++i) {
    const GrowingNode& node = grown.tables[tree].at(queue[i]);
    ASSERT_EQ(fields(node), fields(naive.nodes()[i].node))
        << "tree " << tree << ", node " << i << ", depth " << naive.nodes()[i].depth;
    if (node.left != 0) queue.insert(queue.end(), {node.left, node.left + 1});
  }
  const auto margins = grown.margins.begin() + tree * (end - begin);
  EXPECT_TRUE(same_bits(std::vector(margins, margins + (end - begin)),
                        std::vector(naive.leaves().begin() + begin, naive.leaves().begin() + end)));
}

// Keeps the first histograms that are to be summed: the roots'.
class RootRecorder final : public Collective {
 public:
  explicit RootRecorder(int32_t trees) : calls_left_(trees + 2) {}
  int shards() const override { return 1; }
  int rank() const override { return 0; }
  std::vector<Message> all_to_all(std::vector<Message> messages) override { return messages; }
  void all_reduce(Memory& memory, std::span<int64_t> values) override {
    if (--calls_left_ == 0) roots = download(memory, values.data(), values.size());
  }
  void all_reduce(std::span<int64_t> /*values*/) override {}
  uint64_t all_reduce_max(uint64_t value) override { return value; }

  std::vector<int64_t> roots;

 private:
  int32_t calls_left_;
};

void expect_naive_trees(Backend& backend, const Case& shape, TreeScale* last_scales = nullptr) {
  SCOPED_TRACE(testing::Message() << shape);
  const Problem problem(shape);
  const auto bins = problem.bins(*open_cpu(1), 0, shape.rows);
  RootRecorder recorder(shape.trees);
  const Grown grown = grow(backend, recorder, problem, 0, shape.rows, last_scales);
  for (int32_t tree = 0; tree < shape.trees; ++tree) {
    const NaiveGrower naive = naive_tree(problem, *bins, tree);
    EXPECT_EQ(naive.narrow(),
              shape.rows >= 32768 && !shape.skewed && !(shape.outlier && tree == 0));
    if (shape.trees == 1) {
      std::vector<GradSum> root = naive.nodes()[0].histogram;
      const auto expected = as_integers(root.data(), root.size());
      ASSERT_TRUE(same_bits(recorder.roots, std::vector(expected.begin(), expected.end())));
    }
    expect_tree(grown, tree, naive, 0, shape.rows);
  }
}

TEST_ON_EACH_DEVICE(Grower, MatchesItsTwinAtAwkwardHeights) {
  for (const int64_t rows : {1, 2, 31, 33, 1023, 1025, 4097, 32767, 32768}) {
    expect_naive_trees(backend, {.rows = rows});
  }
  // More rows than a narrow sum holds.
  expect_naive_trees(backend, {.rows = 140001, .features = 1, .max_bin = 2, .max_depth = 2});
}

TEST_ON_EACH_DEVICE(Grower, MatchesItsTwinAtAwkwardWidths) {
  for (const int32_t features : {1, 3, 4, 9, 16, 31, 33, 70, 129}) {
    expect_naive_trees(backend, {.rows = 1500, .features = features, .max_depth = 3});
  }
}

TEST_ON_EACH_DEVICE(Grower, MatchesItsTwinAtAwkwardWidthsInTheNarrowTier) {
  for (const int32_t features : {3, 9, 33}) {
    expect_naive_trees(backend, {.rows = 33000, .features = features, .max_depth = 2});
  }
}

// Sections of four, eight and 16 bits, alone and together, with and without a copy of the columns.
TEST_ON_EACH_DEVICE(Grower, MatchesItsTwinOnBinsOfMixedWidths) {
  for (const int32_t features : {1, 9, 33, 130, 530}) {
    expect_naive_trees(backend, {.rows = 701, .features = features, .max_bin = 16, .max_depth = 3});
  }
  expect_naive_trees(backend, {.rows = 2001, .features = 45, .categories = 400, .coarse = 35});
  expect_naive_trees(backend, {.rows = 2001, .features = 12, .max_bin = 600, .coarse = 5});
  expect_naive_trees(backend,
                     {.rows = 901, .features = 330, .trees = 2, .categories = 400, .coarse = 40});
}

// The last scales are first absent, then right, and then of another tier or size.
TEST_ON_EACH_DEVICE(Grower, MatchesItsTwinWhateverTheLastScalesWere) {
  const auto last_scales = zeroed<TreeScale>(backend, 2);
  const Case narrow = {.rows = 33001, .features = 2, .max_depth = 2, .trees = 2};
  Case wide = narrow, heavy = narrow;
  wide.outlier = true;
  heavy.hessian = 40;
  for (const Case& shape : {narrow, narrow, wide, wide, narrow, heavy}) {
    expect_naive_trees(backend, shape, last_scales.data());
  }
}

std::shared_ptr<Backend> gpu_with_sms(const char* count) {
  setenv("ISOBOOST_GPU_PROCESSORS", count, 1);
  auto gpu = open_gpu(0);
  unsetenv("ISOBOOST_GPU_PROCESSORS");
  return gpu;
}

// Each block then has many rows, as on large data, and sums whole tiles of features.
TEST(GPU_Grower, MatchesItsTwinOnFewProcessors) {
  SKIP_WITHOUT_GPU();
  const auto gpu = gpu_with_sms("7");
  expect_naive_trees(*gpu, {.rows = 33000, .features = 33, .max_depth = 3});
  expect_naive_trees(*gpu, {.rows = 33000, .features = 9, .max_depth = 3});
  expect_naive_trees(*gpu, {.rows = 14400, .features = 33, .max_depth = 7});
  expect_naive_trees(*gpu, {.rows = 9601, .features = 70, .max_depth = 4});
  expect_naive_trees(*gpu, {.rows = 29000, .features = 9, .max_bin = 300, .max_depth = 3});
}

// A last, narrow stripe then has a launch of its own.
TEST(GPU_Grower, MatchesItsTwinWithManyRowsForEachProcessor) {
  SKIP_WITHOUT_GPU();
  const auto gpu = gpu_with_sms("1");
  expect_naive_trees(*gpu, {.rows = 33001, .features = 37, .max_depth = 5, .skewed = true});
  expect_naive_trees(*gpu, {.rows = 33001, .features = 46, .categories = 400, .coarse = 35});
}

// The first levels are summed as their rows move: two or four nodes at once in the narrow tier, and
// half as many in the wide.
TEST(GPU_Grower, MatchesItsTwinWhereRowsAreSummedAsTheyMove) {
  SKIP_WITHOUT_GPU();
  const auto gpu = gpu_with_sms("2");
  for (const int32_t features : {3, 7, 13, 21}) {
    for (const bool skewed : {false, true}) {
      expect_naive_trees(*gpu,
                         {.rows = 33003, .features = features, .max_depth = 5, .skewed = skewed});
    }
  }
  // Bins of four bits, node numbers of two bytes, and nodes that are too light to split.
  expect_naive_trees(*gpu, {.rows = 33003, .features = 12, .max_bin = 16});
  expect_naive_trees(*gpu, {.rows = 33003, .features = 2, .max_bin = 8, .max_depth = 10});
  expect_naive_trees(*gpu, {.rows = 33003, .max_depth = 5, .min_child_weight = 7000});
  // Too little room for the levels' histograms.
  for (const int32_t room : {1, 2, 3, 5}) {
    expect_naive_trees(*gpu, {.rows = 33003, .features = 3, .max_histograms = room});
  }
}

// Teams of three and four blocks, with groups of features left over.
TEST(GPU_Grower, MatchesItsTwinInTeamsOfBlocks) {
  SKIP_WITHOUT_GPU();
  const auto gpu = gpu_with_sms("8");
  for (const int32_t features : {21, 47}) {
    expect_naive_trees(*gpu,
                       {.rows = 33001, .features = features, .max_bin = 2048, .max_depth = 3});
  }
  expect_naive_trees(*gpu, {.rows = 7001, .features = 200, .max_bin = 16, .max_depth = 3});
}

// So many rows that a sample of them picks the built children, against their hessians.
TEST(GPU_Grower, MatchesItsTwinWhereTheLighterChildIsTheLarger) {
  SKIP_WITHOUT_GPU();
  expect_naive_trees(*open_gpu(0),
                     {.rows = 2100001, .features = 2, .max_depth = 4, .skewed = true});
}

// Each of two blocks has about 95,000 rows in one bin, both at the root and below it.
TEST(GPU_Grower, FlushesNarrowSumsBeforeTheyOverflow) {
  SKIP_WITHOUT_GPU();
  expect_naive_trees(
      *gpu_with_sms("1"),
      {.rows = 400001, .features = 17, .max_bin = 3, .max_depth = 2, .hessian = 1.99f});
  // Over two groups of features, the rows are listed before they are summed.
  expect_naive_trees(
      *gpu_with_sms("1"),
      {.rows = 200001, .features = 33, .max_bin = 3, .max_depth = 2, .hessian = 1.99f});
  // A narrower group is held twice, so it takes twice the rows.
  expect_naive_trees(
      *gpu_with_sms("1"),
      {.rows = 800001, .features = 9, .max_bin = 3, .max_depth = 2, .hessian = 1.99f});
}

// A GPU replays the later trees' launches from a graph, with other arguments and shapes.
TEST_ON_EACH_DEVICE(Grower, MatchesItsTwinTreeAfterTree) {
  for (const int64_t rows : {500, 500, 9000, 70}) expect_naive_trees(backend, {.rows = rows});
}

TEST_ON_EACH_DEVICE(Grower, MatchesItsTwinWithAnyNumberOfBins) {
  for (const int32_t max_bin : {2, 33, 257, 1024, 65535}) {
    for (const bool outlier : {false, true}) {
      expect_naive_trees(
          backend,
          {.rows = 33000, .features = 9, .max_bin = max_bin, .max_depth = 3, .outlier = outlier});
    }
  }
}

TEST_ON_EACH_DEVICE(Grower, MatchesItsTwinOnCategories) {
  for (const int32_t categories : {1, 3, 4, 32, 33, 255, 256, 1000, 5000}) {
    // About half of the categories have the last of these supports at the root.
    for (const double support : {-1.0, 0.95 / categories}) {
      expect_naive_trees(
          backend,
          {.rows = 12000, .features = 3, .categories = categories, .least_support = support});
    }
  }
}

// The CPU screens candidates in float32, which here cannot tell the best from its rivals.
TEST_ON_EACH_DEVICE(Grower, MatchesItsTwinWhereGainsAreTinyBesideScores) {
  for (const float offset : {0.0f, 300.0f, 1e5f}) {
    for (const auto& [lambda, least] :
         {std::pair(0.0, 0.0), {0.0, 40.0}, {1e-7, 1.0}, {1e9, 0.5}}) {
      for (const bool outlier : {false, true}) {
        expect_naive_trees(backend, {.rows = 1500,
                                     .max_depth = 6,
                                     .categories = 40,
                                     .outlier = outlier,
                                     .hessian = 1,
                                     .offset = offset,
                                     .lambda = lambda,
                                     .min_child_weight = least});
      }
    }
  }
}

TEST_ON_EACH_DEVICE(Grower, MatchesItsTwinOnDeepTrees) {
  for (const int32_t depth : {1, 8, 9, 12, 0}) {
    expect_naive_trees(
        backend, {.rows = 300, .features = 3, .max_bin = 16, .max_depth = depth, .categories = 9});
  }
}

// Over 2,048 nodes in a level, and over 8,192 in all.
TEST_ON_EACH_DEVICE(Grower, MatchesItsTwinOnWideLevels) {
  expect_naive_trees(backend,
                     {.rows = 150, .features = 3, .max_bin = 8, .max_depth = 3, .trees = 640});
  // More nodes than one launch opens, and more children than a block has cursors for.
  expect_naive_trees(backend,
                     {.rows = 150, .features = 3, .max_bin = 8, .max_depth = 6, .trees = 640});
}

TEST_ON_EACH_DEVICE(Grower, MatchesItsTwinWithLittleRoomForHistograms) {
  for (const int32_t room : {1, 2, 3, 7, 12, 13}) {
    expect_naive_trees(backend, {.rows = 500,
                                 .max_bin = 16,
                                 .max_depth = 5,
                                 .trees = 2,
                                 .categories = 9,
                                 .max_histograms = room});
  }
  expect_naive_trees(
      backend, {.rows = 33000, .features = 3, .max_bin = 16, .max_depth = 5, .max_histograms = 5});
}

TEST_ON_EACH_DEVICE(Grower, GrowsTreesOfBothTiersTogether) {
  expect_naive_trees(backend, {.rows = 33000, .trees = 3, .categories = 40, .outlier = true});
}

// The last has more bins than a GPU block sums in shared memory.
TEST_ON_EACH_DEVICE(Grower, MatchesItsTwinOnSparseBins) {
  expect_naive_trees(backend, {.rows = 33, .trees = 2, .categories = 9, .sparse = true});
  expect_naive_trees(backend, {.rows = 32768, .features = 2, .max_depth = 2, .sparse = true});
  expect_naive_trees(backend, {.rows = 300, .features = 40, .max_depth = 2, .sparse = true});
}

// Shards that are threads of this process. They take turns, because they share a GPU's stream and
// racecheck loses track of launches that several threads make at once.
class MixedShards {
 public:
  explicit MixedShards(int count) : offers_(count), barrier_(count) {}

  class Shard final : public Collective {
   public:
    Shard(MixedShards& group, int rank) : group_(group), rank_(rank), turn_(group.turn_) {}
    int shards() const override { return static_cast<int>(group_.offers_.size()); }
    int rank() const override { return rank_; }
    std::vector<Message> all_to_all(std::vector<Message> messages) override {
      group_.offers_[rank_] = messages;
      wait_for_others();
      for (int from = 0; from < shards(); ++from) messages[from] = group_.offers_[from][rank_];
      wait_for_others();
      return messages;
    }

   private:
    void wait_for_others() {
      turn_.unlock();
      group_.barrier_.arrive_and_wait();
      turn_.lock();
    }

    MixedShards& group_;
    int rank_;
    std::unique_lock<std::mutex> turn_;
  };

 private:
  std::vector<std::vector<Message>> offers_;
  std::barrier<> barrier_;
  std::mutex turn_;
};

// Uneven shards, one of them empty; the second is on the CPU whatever the others are on.
TEST_ON_EACH_DEVICE(Grower, GivesEveryShardTheTreesOfOne) {
  const Case narrow = {
      .rows = 33000, .features = 3, .max_bin = 16, .max_depth = 6, .categories = 9};
  const Case deep = {
      .rows = 120, .features = 3, .max_bin = 16, .max_depth = 0, .trees = 2, .max_histograms = 6};
  Case sparse = deep;
  sparse.max_histograms = 16;
  sparse.sparse = true;
  for (const Case& shape : {narrow, deep, sparse}) {
    const Problem problem(shape);
    const std::vector<int64_t> starts = {0, shape.rows / 7, shape.rows / 2, shape.rows / 2,
                                         shape.rows};
    MixedShards group(4);
    std::vector<Grown> results(4);
    {
      std::vector<std::jthread> threads;
      threads.reserve(4);
      for (int rank = 0; rank < 4; ++rank) {
        threads.emplace_back([&, rank] {
          MixedShards::Shard shard(group, rank);
          const auto own = open_backend(rank == 1 ? Device::cpu() : backend.device(), 1);
          results[rank] = grow(*own, shard, problem, starts[rank], starts[rank + 1]);
        });
      }
    }
    const auto bins = problem.bins(*open_cpu(1), 0, shape.rows);
    for (int32_t tree = 0; tree < shape.trees; ++tree) {
      const NaiveGrower naive = naive_tree(problem, *bins, tree);
      EXPECT_GT(naive.nodes().size(), 50U);
      for (int rank = 0; rank < 4; ++rank) {
        expect_tree(results[rank], tree, naive, starts[rank], starts[rank + 1]);
      }
    }
  }
}

}  // namespace
}  // namespace isoboost
