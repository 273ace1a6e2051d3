#include <bit>
#include <numeric>
#include <set>

#include "data/bins.h"
#include "devices.h"
#include "model/packed_forest.h"
#include "model/shap_forest.h"

namespace isoboost {
namespace {

// Lopsided, with children in no particular place. Feature 0 is categorical.
Tree random_tree(std::mt19937& random, int32_t features, int32_t splits, int32_t output) {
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
    node.categorical = node.feature == 0;
    if (node.categorical) {
      std::set<uint32_t> codes = {static_cast<uint32_t>(random() % 70), 31, 32};
      if (random() % 2) codes.insert(1000000);  // too sparse for a bit set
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

void expect_margins(Backend& backend, int64_t rows, int32_t features, int32_t tree_count) {
  SCOPED_TRACE(testing::Message() << rows << " by " << features << ", " << tree_count << " trees");
  std::mt19937 random(features);
  std::vector<Tree> trees;
  trees.reserve(tree_count);
  for (int32_t i = 0; i < tree_count; ++i) {
    Tree& tree = trees.emplace_back(random_tree(random, features, i * 3, i % 3));
    if (i % 4 == 1) tree.weight = 0.3f;
    if (i % 9 == 1) tree.vectors = normal_floats(tree.nodes.size() * (3 - tree.output), i, 0);
  }
  std::vector<float> values = normal_floats(rows * features, 3, 0.1f);
  for (float& value : values) value = std::round(value * 4) / 4;
  for (int64_t row = 0; row < rows; ++row) {
    float& code = values[row * features];
    if (!std::isnan(code)) code = row % 9 == 0 ? 1e6f : static_cast<float>(row % 150 - 4) / 2;
  }
  std::vector<float> expected(3 * rows);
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
    const auto margins = zeroed<float>(backend, expected.size());
    backend.add_leaves(forest.view(), source, margins.data());
    EXPECT_TRUE(same_bits(download(margins), expected));
    const Buffer<float> leaves(backend, expected_leaves.size());
    backend.find_leaves(forest.view(), source, 0, rows, leaves.data());
    EXPECT_TRUE(same_bits(download(leaves), expected_leaves));
  }
}

TEST_ON_EACH_DEVICE(Predict, EqualsAWalkOfTheModel) {
  for (const int64_t rows : {0, 1, 7, 9, 257}) {
    for (const int32_t features : {1, 5, 50, 70}) {
      for (const int32_t trees : {0, 2, 40}) expect_margins(backend, rows, features, trees);
    }
  }
  expect_margins(backend, 1100, 5, 2);  // more than one CPU task of few trees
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
  constexpr int32_t kRows = 67, kFeatures = 4, kSide = kFeatures + 1;
  std::mt19937 random(1);
  const std::vector<float> values = normal_floats(size_t{kRows} * kFeatures, 3, 0.1f);
  const auto there = upload(backend, values);
  const auto zeros = zeroed<float>(backend, kRows);
  for (const int32_t splits : {4, 40}) {
    std::vector<Tree> trees = {random_tree(random, kFeatures, splits, 0)};
    trees[0].nodes[0].hessian = 1;
    const PackedForest forest(backend, trees);
    const ShapForest shap(backend, trees, PackedForest(*open_cpu(1), trees).view());
    const auto means = upload(backend, shap.means(0, 1, 1));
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
                       .count = kRows,
                       .out = out.data()});
      const std::vector<float> terms = download(out);
      for (int64_t row = 0; row < kRows; ++row) {
        EXPECT_NEAR(std::accumulate(&terms[row * width], terms.data() + (row + 1) * width, 0.0),
                    trees[0].nodes[naive_leaf(trees[0], &values[row * kFeatures])].value, 1e-5);
      }
    }
  }
}

}  // namespace
}  // namespace isoboost
