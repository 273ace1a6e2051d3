#include <bit>
#include <numeric>
#include <set>

#include "binning/bins.h"
#include "devices.h"
#include "predict/packed_forest.h"
#include "predict/shap_forest.h"

namespace isoboost {
namespace {

constexpr uint32_t kNoCategories = 0;

// Lopsided, with children in no particular place. Feature 0 is categorical, and half of its sets
// hold `max_code`, unless that is kNoCategories.
Tree random_tree(std::mt19937& random, int32_t features, int32_t splits, int32_t output,
                 uint32_t max_code = 1000000) {
  std::normal_distribution<float> normal;
  Tree tree = {.nodes = {{.value = normal(random)}}, .output = output};
  for (int32_t i = 0; i < splits; ++i) {
    const auto size = static_cast<int32_t>(tree.nodes.size());
    int32_t index = size - 1 - static_cast<int32_t>(random() % std::min(size, 4));
    while (!tree.nodes[index].is_leaf()) ++index;
    TreeNode node = {.left = size + 1,
                     .right = size,
                     .feature = static_cast<int32_t>(random() % features),
                     .value = std::round(normal(random) * 4) / 4,
                     .default_left = random() % 2 == 0};
    node.categorical = node.feature == 0 && max_code != kNoCategories;
    if (node.categorical) {
      std::set<uint32_t> codes = {static_cast<uint32_t>(random() % 70), 31, 32};
      if (random() % 2) codes.insert(max_code);
      codes.erase(codes.upper_bound(max_code), codes.end());
      node.first_category = tree.categories.size();
      node.category_count = codes.size();
      tree.categories.insert(tree.categories.end(), codes.begin(), codes.end());
    }
    tree.nodes[index] = node;
    tree.nodes.insert(tree.nodes.end(), {{.value = normal(random)}, {.value = normal(random)}});
  }
  return tree;
}

int32_t naive_leaf(const Tree& tree, const float* row) {
  const TreeNode* node = tree.nodes.data();
  while (!node->is_leaf()) {
    const float value = row[node->feature];
    bool left = value < node->value;
    if (node->categorical) {
      const auto codes =
          std::span(tree.categories).subspan(node->first_category, node->category_count);
      left = std::ranges::none_of(
          codes, [&](uint32_t code) { return std::floor(value) == static_cast<float>(code); });
    }
    node = &tree.nodes[(std::isnan(value) ? node->default_left : left) ? node->left : node->right];
  }
  return static_cast<int32_t>(node - tree.nodes.data());
}

struct WalkCase {
  int64_t rows = 70;
  int32_t features = 5;
  int32_t trees = 40;
  int32_t outputs = 3;
  uint32_t max_code = 1000000;  // too sparse for a bit set
  int32_t splits = 3;           // more in each tree than in the one before
};

// Returns the kind of walk that it tested.
WalkKind expect_margins(Backend& backend, const WalkCase& shape) {
  const auto [rows, features, tree_count, outputs, max_code, splits] = shape;
  SCOPED_TRACE(testing::Message() << rows << " by " << features << ", " << tree_count << " trees, "
                                  << outputs << " outputs, codes to " << max_code);
  std::mt19937 random(features);
  std::vector<Tree> trees;
  trees.reserve(tree_count);
  for (int32_t i = 0; i < tree_count; ++i) {
    Tree& tree =
        trees.emplace_back(random_tree(random, features, i * splits, i % outputs, max_code));
    if (i % 4 == 1) tree.weight = 0.3f;
    if (i % 9 == 1) tree.vectors = normal_floats(tree.nodes.size() * (outputs - tree.output), i, 0);
  }
  std::vector<float> values = normal_floats(rows * features, 3, 0.1f);
  for (float& value : values) value = std::round(value * 4) / 4;
  for (int64_t row = 0; row < rows; ++row) {
    float& code = values[row * features];
    const int64_t near_max = int64_t{max_code} - 1 + row / 3 % 4;
    if (std::isnan(code)) continue;
    code = row % 3 == 0 ? static_cast<float>(near_max) : static_cast<float>(row % 150 - 4) / 2;
  }
  const std::vector<float> start = normal_floats(outputs * rows, 4);
  std::vector<float> expected = start;
  std::vector<float> expected_leaves;
  for (int64_t row = 0; row < rows; ++row) {
    for (const Tree& tree : trees) {
      const int32_t leaf = naive_leaf(tree, &values[row * features]);
      expected_leaves.push_back(static_cast<float>(leaf));
      for (int32_t k = 0; k < tree.width(); ++k) {
        const float value =
            tree.vectors.empty() ? tree.nodes[leaf].value : tree.vectors[leaf * tree.width() + k];
        expected[(tree.output + k) * rows + row] += tree.weight * value;
      }
    }
  }

  const PackedForest forest(backend, trees);
  const auto there = upload(backend, values);
  const FloatView view = row_major(there.data(), rows, features);
  // Few enough values that bins lose nothing.
  const Bins bins(backend, view, make_cuts(backend, view, {}, nullptr, 256));
  for (const RowSource& source : {RowSource{view}, RowSource{view, bins.page(backend)}}) {
    const auto margins = upload(backend, start);
    backend.add_leaves(forest.view(), source, margins.data());
    EXPECT_TRUE(same_bits(download(margins), expected));
    const Buffer<float> leaves(backend, expected_leaves.size());
    backend.find_leaves(forest.view(), source, 0, rows, leaves.data());
    EXPECT_TRUE(same_bits(download(leaves), expected_leaves));
  }
  return forest.view().splits;
}

TEST_ON_EACH_DEVICE(Predict, EqualsAWalkOfTheModel) {
  for (const int64_t rows : {0, 1, 31, 33, 257}) {
    for (const int32_t features : {1, 5, 70}) {
      for (const int32_t trees : {0, 2, 40}) expect_margins(backend, {rows, features, trees});
    }
  }
  expect_margins(backend, {.rows = 1100, .trees = 1});  // more than one CPU task of general nodes
}

// The keys after the codes end a word or begin one. Sets up to 2,000 are dense, whether they were
// packed as bits or as lists, and those up to 60,000 are not.
TEST_ON_EACH_DEVICE(Predict, TestsSetsOfEverySize) {
  for (const uint32_t max_code : {kNoCategories, 1U, 29U, 30U, 31U, 70U, 2000U, 60000U}) {
    const WalkKind sets = max_code > 2000 ? WalkKind::kSparseSets : WalkKind::kDenseSets;
    for (const int64_t rows : {13, 150}) {
      const WalkCase shape = {.rows = rows, .features = 2, .trees = 12, .max_code = max_code};
      EXPECT_EQ(expect_margins(backend, shape), max_code ? sets : WalkKind::kNumeric);
    }
  }
}

// A GPU keeps them in a register, in shared memory or in place.
TEST_ON_EACH_DEVICE(Predict, AddsToAnyNumberOfOutputs) {
  for (const int32_t outputs : {1, 2, 50}) {
    for (const int64_t rows : {3, 70}) {
      expect_margins(backend, {.rows = rows, .trees = 70, .outputs = outputs, .splits = 1});
    }
  }
}

// The wider the rows, the fewer a GPU's block stages, and the more of its threads share each.
TEST_ON_EACH_DEVICE(Predict, AddsTheLeavesOfWideRowsInOrder) {
  for (const int32_t features : {300, 4000}) {
    expect_margins(backend,
                   {.rows = 37, .features = features, .trees = 270, .outputs = 1, .splits = 1});
  }
}

// With enough rows to fill a GPU, each thread has its own.
TEST_ON_EACH_DEVICE(Predict, WalksManyRows) {
  expect_margins(backend, {.rows = 150001, .features = 2, .trees = 6, .splits = 1});
}

TEST_ON_EACH_DEVICE(Predict, WalksATreeTooLargeToBeCompact) {
  constexpr int32_t kLeaves = 1 << 16;
  std::vector<Tree> trees = {{.nodes = std::vector<TreeNode>(2 * kLeaves - 1)}};
  for (uint32_t i = 1; i < 2 * kLeaves; ++i) {  // a binary search for the whole part of feature 0
    const uint32_t level = std::bit_floor(i), span = kLeaves / level;
    const uint32_t value = (i - level) * span + span / 2;
    const int32_t left = span > 1 ? static_cast<int32_t>(2 * i - 1) : -1;
    trees[0].nodes[i - 1] = {.left = left, .right = left + 1, .value = static_cast<float>(value)};
  }
  const std::vector<float> values = {0, 1, 777, 32767, 32768, 50001, 65535};
  const auto there = upload(backend, values);
  const auto margins = zeroed<float>(backend, values.size());
  const PackedForest forest(backend, trees);
  backend.add_leaves(forest.view(), {row_major(there.data(), std::ssize(values), 1)},
                     margins.data());
  EXPECT_EQ(download(margins), values);
}

// Python's tests check the values themselves. This one is small enough for the GPU's sanitizers.
TEST_ON_EACH_DEVICE(Predict, ExplanationsAddUpToTheMargin) {
  constexpr int32_t kRows = 67, kFeatures = 4, kSide = kFeatures + 1, kTrees = 3;
  std::mt19937 random(1);
  const std::vector<float> values = normal_floats(size_t{kRows} * kFeatures, 3, 0.1f);
  const auto there = upload(backend, values);
  const auto zeros = zeroed<float>(backend, kRows);
  for (const int32_t splits : {4, 40}) {
    std::vector<Tree> trees(kTrees);
    for (Tree& tree : trees) {
      tree = random_tree(random, kFeatures, splits, 0);
      tree.nodes[0].hessian = 1;
    }
    const PackedForest forest(backend, trees);
    const ShapForest shap(backend, trees, PackedForest(*open_cpu(1), trees).view());
    const auto means = upload(backend, shap.means(0, kTrees, 1));
    const auto ceilings = upload(backend, shap.ceilings(0, kTrees, 1, 0));
    for (const int32_t width : {kSide, kSide * kSide}) {
      const auto out = zeroed<float>(backend, size_t{kRows} * width);
      backend.explain({.forest = forest.view(),
                       .shap = shap.view(0),
                       .rows = {row_major(there.data(), kRows, kFeatures)},
                       .features = kFeatures,
                       .outputs = 1,
                       .interactions = width > kSide,
                       .start = zeros.data(),
                       .means = means.data(),
                       .ceilings = ceilings.data(),
                       .count = kRows,
                       .out = out.data()});
      const std::vector<float> terms = download(out);
      for (int64_t row = 0; row < kRows; ++row) {
        double margin = 0;
        for (const Tree& tree : trees)
          margin += tree.nodes[naive_leaf(tree, &values[row * kFeatures])].value;
        EXPECT_NEAR(std::accumulate(&terms[row * width], terms.data() + (row + 1) * width, 0.0),
                    margin, 1e-5);
      }
    }
  }
}

}  // namespace
}  // namespace isoboost
