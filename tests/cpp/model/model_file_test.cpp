#include "model/model_file.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <tuple>
#include <utility>

#include "refusal.h"

namespace isoboost {
namespace {

constexpr FileFormat kFormats[] = {FileFormat::kJson, FileFormat::kUbjson};

// A model in the layout that we write. Its root splits on a number, and node 2 on
// strings.
constexpr std::string_view kFile =
    R"({"learner":{"attributes":{"best_iteration":"0","isoboost_format":"2"},)"
    R"("feature_names":["x","s","n"],"feature_types":["float","c","c"],)"
    R"("gradient_booster":{"model":{"cats":{"enc":[{"offsets":[],"utf8_bytes":[],"values":[]},)"
    R"({"offsets":[0,1,3,4],"utf8_bytes":[98,195,169,97],"values":[98,-61,-87,97]},)"
    R"({"type":12,"values":[60000,3]}],)"
    R"("feature_segments":[0,0,3,5],"sorted_idx":[2,0,1,1,0]},)"
    R"("gbtree_model_param":{"num_parallel_tree":"1","num_trees":"1"},)"
    R"("iteration_indptr":[0,1],"tree_info":[0],"trees":[{"base_weights":[1E0,2E0,3E0,4E0,5E0],)"
    R"("categories":[0,2],"categories_nodes":[2],"categories_segments":[0],)"
    R"("categories_sizes":[2],"default_left":[1,0,0,0,0],"id":0,"left_children":[1,-1,3,-1,-1],)"
    R"("loss_changes":[7E0,0E0,6E0,0E0,0E0],"parents":[2147483647,0,0,2,2],)"
    R"("right_children":[2,-1,4,-1,-1],"split_conditions":[2.5E0,-1E-1,1E-45,2E-1,3E-1],)"
    R"("split_indices":[0,0,1,0,0],"split_type":[0,0,1,0,0],"sum_hessian":[9E0,4E0,5E0,2E0,3E0],)"
    R"("tree_param":{"num_deleted":"0","num_feature":"3","num_nodes":"5",)"
    R"("size_leaf_vector":"1"}}]},"name":"gbtree"},"learner_model_param":{"base_score":"2.5E-1",)"
    R"("boost_from_average":"1","num_class":"0","num_feature":"3","num_target":"1"},)"
    R"("objective":{"name":"binary:logistic","reg_loss_param":{"scale_pos_weight":"1"}}},)"
    R"("version":[3,5,0]})";

// What kFile holds.
Model small_model() {
  Model model;
  model.features = 3;
  model.schema = {
      {"x", "s", "n"}, {"float", "c", "c"}, {{}, {{"b", "é", "a"}}, {{}, {60000, 3}, ISO_UINT16}}};
  model.objective = {"binary:logistic", "reg_loss_param", {{"scale_pos_weight", "1"}}};
  model.base_score = {0.25f};
  model.trees = {{{{1, 2, 0, 2.5f, true, false, 1, 7, 9},
                   {.value = -0.1f, .base_weight = 2, .hessian = 4},
                   {3, 4, 1, 0, false, true, 3, 6, 5, 0, 2},
                   {.value = 0.2f, .base_weight = 4, .hessian = 2},
                   {.value = 0.3f, .base_weight = 5, .hessian = 3}},
                  {0, 2}}};
  model.round_starts = {0, 1};
  model.attributes = {{"best_iteration", "0"}};
  return model;
}

Tree random_tree(std::mt19937& random, int32_t output) {
  std::normal_distribution<float> normal;
  Tree tree{{TreeNode()}, {}, output};
  for (size_t i = 0; i < tree.nodes.size(); ++i) {
    TreeNode node{
        .value = normal(random), .base_weight = normal(random), .hessian = normal(random)};
    if (tree.nodes.size() < 40 && random() % 3 > 0) {
      node.left = static_cast<int32_t>(tree.nodes.size());
      node.right = node.left + 1;
      node.feature = static_cast<int32_t>(random() % 3);
      node.default_left = random() % 2 == 0;
      node.gain = normal(random);
      node.categorical = node.feature > 0;
      tree.nodes.resize(tree.nodes.size() + 2);
    }
    if (node.categorical) {
      node.value = 0;
      node.first_category = static_cast<uint32_t>(tree.categories.size());
      node.category_count = 1 + random() % 4;
      for (uint32_t c = 0; c < node.category_count; ++c) {
        tree.categories.push_back(c * 100 + static_cast<uint32_t>(random() % 100));
      }
    }
    tree.nodes[i] = node;
  }
  return tree;
}

auto fields(const TreeNode& n) {
  return std::tie(n.left, n.right, n.feature, n.value, n.default_left, n.categorical, n.base_weight,
                  n.gain, n.hessian, n.first_category, n.category_count);
}

auto fields(const Model& m) {
  return std::tie(m.features, m.num_class, m.num_target, m.schema.names, m.schema.types,
                  m.schema.categories, m.objective.name, m.objective.group, m.objective.params,
                  m.objective.arrays, m.base_score, m.boost_from_average, m.num_parallel_tree,
                  m.round_starts, m.attributes);
}

void expect_same(const Model& actual, const Model& expected) {
  EXPECT_EQ(fields(actual), fields(expected));
  ASSERT_EQ(actual.trees.size(), expected.trees.size());
  for (size_t t = 0; t < actual.trees.size(); ++t) {
    const Tree& a = actual.trees[t];
    const Tree& b = expected.trees[t];
    EXPECT_EQ(a.output, b.output);
    EXPECT_EQ(a.categories, b.categories);
    ASSERT_EQ(a.nodes.size(), b.nodes.size());
    for (size_t i = 0; i < a.nodes.size(); ++i) ASSERT_EQ(fields(a.nodes[i]), fields(b.nodes[i]));
  }
}

using Edit = std::pair<std::string_view, std::string_view>;

// kFile with the first occurrence of each text replaced. Throws if there is none.
std::string edited(const std::vector<Edit>& edits) {
  std::string text(kFile);
  for (const auto& [from, to] : edits) text.replace(text.find(from), from.size(), to);
  return text;
}

// Whether prediction would stay in bounds and end.
bool is_safe(const Model& model) {
  for (const Tree& tree : model.trees) {
    if (tree.output < 0 || tree.output >= model.outputs()) return false;
    std::vector<size_t> reached = {0};
    for (size_t i = 0; i < reached.size(); ++i) {
      if (i >= tree.nodes.size() || reached[i] >= tree.nodes.size()) return false;
      const TreeNode& node = tree.nodes[reached[i]];
      if (node.feature < 0 || node.feature >= model.features) return false;
      if (size_t{node.first_category} + node.category_count > tree.categories.size()) return false;
      if (node.is_leaf() && !std::isfinite(node.value)) return false;
      if (node.is_leaf()) continue;
      reached.push_back(node.left);
      reached.push_back(node.right);
    }
  }
  return std::ssize(model.base_score) == (model.features > 0 ? model.outputs() : 0) &&
         model.round_starts.back() == std::ssize(model.trees);
}

TEST(ModelFile, HasTheLayoutOfXgboost) {
  EXPECT_EQ(save_model(small_model(), FileFormat::kJson), kFile);
  expect_same(load_model(kFile), small_model());
}

TEST(ModelFile, UbjsonArraysHaveTheTypesThatXgboostDemands) {
  const std::string bytes = save_model(small_model(), FileFormat::kUbjson);
  for (const char* start :
       {"left_children[$l#L", "split_conditions[$d#L", "default_left[$U#L", "split_type[$U#L",
        "categories[$l#L", "categories_sizes[$L#L", "tree_info[#L", "iteration_indptr[#L",
        "utf8_bytes[$U#L", "values[$i#L", "values[$I#L"}) {
    EXPECT_NE(bytes.find(start), std::string::npos) << start;
  }
}

TEST(ModelFile, RandomModelsSurviveBothFormats) {
  std::mt19937 random(4);
  for (int32_t rounds = 0; rounds < 8; ++rounds) {
    Model model = small_model();
    (rounds % 2 == 0 ? model.num_class : model.num_target) = 3;
    model.base_score = {0.1f, -2, 1e-40f};
    model.boost_from_average = rounds % 3 == 0;
    model.num_parallel_tree = 2;
    model.objective.arrays = {{"ti+", {1, 0.5f}}, {"tj-", {}}};
    model.trees.clear();
    model.round_starts = {0};
    for (int32_t round = 1; round <= rounds; ++round) {
      for (int32_t i = 0; i < 6; ++i) model.trees.push_back(random_tree(random, i / 2));
      model.round_starts.push_back(6 * round);
    }
    for (const FileFormat format : kFormats)
      expect_same(load_model(save_model(model, format)), model);
  }
}

TEST(ModelFile, AModelThatHasSeenNoDataSurvives) {
  Model model;
  model.schema.names = {"a", "b"};
  for (const FileFormat format : kFormats)
    expect_same(load_model(save_model(model, format)), model);
}

TEST(ModelFile, IntegerCategoriesKeepTheirTypeAndExtremes) {
  const std::tuple<int32_t, int64_t, int64_t> ranges[] = {
      {ISO_INT8, INT8_MIN, INT8_MAX},    {ISO_UINT8, 0, UINT8_MAX},
      {ISO_INT16, INT16_MIN, INT16_MAX}, {ISO_UINT16, 0, UINT16_MAX},
      {ISO_INT32, INT32_MIN, INT32_MAX}, {ISO_UINT32, 0, UINT32_MAX},
      {ISO_INT64, INT64_MIN, INT64_MAX}, {ISO_UINT64, 0, -1}};
  for (const auto& [type, least, most] : ranges) {
    Model model = small_model();
    model.schema.categories[2] = {{}, {most, least}, type};
    for (const FileFormat format : kFormats) {
      const Dictionary loaded = load_model(save_model(model, format)).schema.categories[2];
      EXPECT_EQ(loaded, model.schema.categories[2]);
      EXPECT_EQ(loaded.integer_type, type);
    }
  }
}

TEST(ModelFile, OlderFormsLoad) {
  expect_same(load_model(edited({{R"("iteration_indptr":[0,1],)", ""},
                                 {R"(,"isoboost_format":"2")", ""},
                                 {R"(,"num_target":"1")", ""},
                                 {R"("size_leaf_vector":"1")", R"("size_leaf_vector":"0")"},
                                 {"[1,0,0,0,0]", "[true,false,false,false,false]"},
                                 {R"("categories":[0,2])", R"("categories":[2,0])"},
                                 {"1E-45", "NaN"},
                                 {"2.5E-1", "[2.5E-1]"}})),
              small_model());
  EXPECT_TRUE(load_model(edited({{"cats", "other"}})).schema.categories.empty());
  const Model classes =
      load_model(edited({{"2.5E-1", "5E-1"}, {R"("num_class":"0")", R"("num_class":"3")"}}));
  EXPECT_EQ(classes.base_score, std::vector<float>(3, 0.5f));
}

TEST(ModelFile, CategoryTextLoadsUnderEitherKey) {
  const Edit old_key = {R"("utf8_bytes":[98,195,169,97],)", ""};
  const Edit new_key = {R"(,"values":[98,-61,-87,97])", ""};
  expect_same(load_model(edited({new_key})), small_model());
  expect_same(load_model(edited({old_key, {"[3,5,0]", "[3,4,0]"}})), small_model());
  expect_same(load_model(edited({new_key, {"[3,5,0]", "[3,3,0]"}})), small_model());
  EXPECT_TRUE(is_refused(
      [&] {
        load_model(edited({old_key, {"[3,5,0]", "[3,3,0]"}}));
      },
      "XGBoost before 3.4 cuts"));
}

TEST(ModelFile, PrunedNodesAreHarmlessAndSavedAsDeleted) {
  const Model model = load_model(edited({{"[1,-1,3,-1,-1]", "[1,-1,-1,99,-1]"},
                                         {"[2,-1,4,-1,-1]", "[2,-1,-1,0,-1]"},
                                         {"[0,0,1,0,0]", "[0,0,1,2147483647,2147483647]"}}));
  for (size_t i = 1; i < 5; ++i) EXPECT_TRUE(model.trees[0].nodes[i].is_leaf());
  const std::string text = save_model(model, FileFormat::kJson);
  EXPECT_NE(text.find(R"("num_deleted":"2")"), std::string::npos);
  EXPECT_NE(text.find(R"("split_indices":[0,0,0,2147483647,2147483647])"), std::string::npos);
}

TEST(ModelFile, FaultsAreRefusedByName) {
  const std::pair<Edit, const char*> faults[] = {
      {{"[1,-1,3,-1,-1]", "[1,-1,0,-1,-1]"}, "reaches node 0 twice"},
      {{"[2,-1,4,-1,-1]", "[2,-1,1,-1,-1]"}, "reaches node 1 twice"},
      {{"[1,-1,3,-1,-1]", "[1,-1,5,-1,-1]"}, "trees[0].left_children has 5 at index 2"},
      {{"[1,-1,3,-1,-1]", "[4294967297,-1,3,-1,-1]"}, "left_children has 4294967297"},
      {{"[2,-1,4,-1,-1]", "[2,-1,-1,-1,-1]"}, "right_children has -1"},
      {{"[0,0,1,0,0]", "[3,0,1,0,0]"}, "split_indices has 3"},
      {{"[9E0,4E0,", "["}, "sum_hessian has 3 entries, but needs 5"},
      {{"-1E-1", "NaN"}, "leaves must be finite"},
      {{"-1E-1", "1E39"}, "leaves must be finite"},
      {{"2.5E0", "NaN"}, "NaN threshold"},
      {{"[0,2]", "[0,16777216]"}, "categories has 16777216"},
      {{"[0,2]", "[-1,2]"}, "categories has -1"},
      {{R"(sizes":[2])", R"(sizes":[3])"}, "categories_sizes has 3"},
      {{R"(segments":[0])", R"(segments":[-1])"}, "categories_segments has -1"},
      {{R"(nodes":[2])", R"(nodes":[5])"}, "categories_nodes has 5"},
      {{R"(nodes":[2])", R"(nodes":[1])"}, "no categories for its categorical node 2"},
      {{R"("id":0)", R"("id":1)"}, "numbered in order"},
      {{R"(info":[0])", R"(info":[1])"}, "tree_info has 1"},
      {{R"(indptr":[0,1])", R"(indptr":[0,2,1])"}, "iteration_indptr must rise from 0 to 1"},
      {{R"(nodes":"5")", R"(nodes":"2000000000")"}, "needs 2000000000"},
      {{R"(nodes":"5")", R"(nodes":"0")"}, "num_nodes is '0'"},
      {{R"(trees":"1")", R"(trees":"2000000000")"}, "num_trees is 2000000000"},
      {{R"(class":"0")", R"(class":"2000000000")"}, "num_class is '2000000000'"},
      {{R"(class":"0")", R"(class":0)"}, "num_class must be a string"},
      {{R"("3","num_target)", R"("2000000000","num_target)"}, "num_feature is '2000000000'"},
      {{R"(target":"1")", R"(target":"0")"}, "num_target is '0'"},
      {{"2.5E-1", "[1,2]"}, "base_score has 2 entries"},
      {{"2.5E-1", "[NaN]"}, "finite numbers"},
      {{"[0,1,3,4]", "[0,1,3,5]"}, "offsets must rise from 0 to 4"},
      {{"[0,1,3,4]", "[0,1,2,4]"}, "not UTF-8"},
      {{"60000", "70000"}, "does not fit"},
      {{R"("type":12)", R"("type":7)"}, "no integer type"},
      {{R"(["x",)", "["}, "feature_names has 2 entries"},
      {{R"(format":"2")", R"(format":"3")"}, "A newer isoboost"},
      {{"objective", "other"}, "lacks the key 'objective'"},
      {{R"(vector":"1")", R"(vector":"2")"}, "base_weights has 5 entries, but needs 10"},
      {{R"("tree_info")", R"("weight_drop":[1E0,1E0],"tree_info")"}, "there are 1 trees"},
      {{R"("tree_info")", R"("weight_drop":[NaN],"tree_info")"}, "must be finite"},
      {{R"("gbtree")", R"("dart")"}, "lacks the key 'gbtree'"},
      {{"{", "\x80"}, "neither JSON nor UBJSON"},
  };
  for (const auto& fault : faults) {
    EXPECT_TRUE(is_refused([&] { load_model(edited({fault.first})); }, fault.second));
  }
}

TEST(ModelFile, TheOldBinaryFormatIsNotImplemented) {
  EXPECT_TRUE(is_refused<NotImplemented>(
      [&] {
        load_model(edited({{"{", "binf"}}));
      },
      "old binary format"));
}

TEST(ModelFile, EveryTruncationIsRefused) {
  for (const FileFormat format : kFormats) {
    const std::string bytes = save_model(small_model(), format);
    for (auto end = bytes.begin(); end != bytes.end(); ++end) {
      const std::vector<char> prefix(bytes.begin(), end);  // exactly sized, for the sanitizers
      ASSERT_THROW(load_model({prefix.data(), prefix.size()}), InvalidArgument) << prefix.size();
    }
  }
}

TEST(ModelFile, MutatedFilesAreRefusedOrSafe) {
  std::mt19937 random(5);
  for (const FileFormat format : kFormats) {
    const std::string original = save_model(small_model(), format);
    int accepted = 0;
    for (int trial = 0; trial < 5000; ++trial) {
      std::string bytes = original;
      for (auto n = 1 + random() % 2; n > 0; --n) {
        // Small changes often leave the syntax whole, and so reach the checks behind it.
        const auto change = random() % 4 == 0 ? random() : random() % 7 - 3;
        char& byte = bytes[random() % bytes.size()];
        byte = static_cast<char>(byte + change);
      }
      Model model;
      try {
        model = load_model(bytes);
      } catch (const Error&) {
        continue;
      }
      ++accepted;
      ASSERT_TRUE(is_safe(model)) << "trial " << trial;
      ASSERT_TRUE(is_safe(load_model(save_model(model, format)))) << "trial " << trial;
    }
    EXPECT_GT(accepted, 100);
  }
}

}  // namespace
}  // namespace isoboost
