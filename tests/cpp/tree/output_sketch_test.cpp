// The count sketch, and the passes around a tree with vector leaves.
#include <numeric>

#include "devices.h"
#include "tree/round.h"

namespace isoboost {
namespace {

std::vector<Gradient> random_gradients(int64_t size) {
  const std::vector<float> normal = normal_floats(2 * size, 3);
  std::vector<Gradient> gradients(size);
  for (int64_t i = 0; i < size; ++i) gradients[i] = {normal[2 * i], std::abs(normal[2 * i + 1])};
  return gradients;
}

std::vector<Gradient> sketch_of(Backend& backend, const std::vector<Gradient>& gradients,
                                int32_t outputs, int32_t buckets, uint64_t draw) {
  const int64_t rows = std::ssize(gradients) / outputs;
  const auto from = upload(backend, gradients);
  const Buffer<uint32_t> shuffled(backend, outputs);
  const Buffer<Gradient> to(backend, buckets * rows);
  backend.sketch_gradients(
      {{from.data(), rows, outputs}, buckets, draw, shuffled.data(), to.data()});
  return download(to);
}

// The sketch as a matrix of buckets by outputs, from the sketch of the identity.
std::vector<Gradient> sketch_matrix(Backend& backend, int32_t outputs, int32_t buckets,
                                    uint64_t draw) {
  std::vector<Gradient> identity(int64_t{outputs} * outputs);
  for (int64_t i = 0; i < outputs; ++i) identity[i * outputs + i] = {1, 1};
  return sketch_of(backend, identity, outputs, buckets, draw);
}

TEST_ON_EACH_DEVICE(Sketch, EqualsADenseProduct) {
  const int32_t shapes[][3] = {{1, 2, 1}, {0, 5, 2}, {257, 7, 3}, {1031, 37, 5}, {33, 263, 131}};
  for (const auto& [rows, outputs, buckets] : shapes) {
    const auto matrix = sketch_matrix(backend, outputs, buckets, 7);
    const auto gradients = random_gradients(int64_t{rows} * outputs);
    const auto found = sketch_of(backend, gradients, outputs, buckets, 7);
    for (int64_t index = 0; index < int64_t{buckets} * rows; ++index) {
      double g = 0, h = 0;
      for (int64_t output = 0; output < outputs; ++output) {
        const Gradient entry = matrix[index / rows * outputs + output];
        g += double{entry.g} * gradients[output * rows + index % rows].g;
        h += double{entry.h} * gradients[output * rows + index % rows].h;
      }
      ASSERT_NEAR(found[index].g, g, 1e-6);
      ASSERT_NEAR(found[index].h, h, 1e-6);
    }
    EXPECT_TRUE(same_bits(found, sketch_of(*open_cpu(1), gradients, outputs, buckets, 7)));
  }
}

TEST_ON_EACH_DEVICE(Sketch, GivesEachOutputOneBucketAndASign) {
  constexpr int32_t kOutputs = 203, kBuckets = 8;
  const auto matrix = sketch_matrix(backend, kOutputs, kBuckets, 1);
  std::vector<int> homes(kOutputs), sizes(kBuckets);
  float signs = 0;
  for (size_t i = 0; i < matrix.size(); ++i) {
    if (matrix[i].g == 0) continue;
    EXPECT_EQ(std::abs(matrix[i].g), 1);
    EXPECT_FLOAT_EQ(matrix[i].h, float{kBuckets} / kOutputs);
    ++homes[i % kOutputs], ++sizes[i / kOutputs], signs += matrix[i].g;
  }
  EXPECT_EQ(homes, std::vector(kOutputs, 1));
  EXPECT_EQ(sizes, (std::vector{26, 26, 26, 25, 25, 25, 25, 25}));
  EXPECT_LT(std::abs(signs), 45);
  EXPECT_FALSE(same_bits(matrix, sketch_matrix(backend, kOutputs, kBuckets, 1U << 20)));
}

// The margins after one round on random gradients.
std::vector<float> margins_after(Backend& backend, const ParamList& list, int32_t features) {
  constexpr int64_t kRows = 331;
  constexpr int32_t kOutputs = 5;
  std::vector<float> values = normal_floats(kRows * features, 1, 0.1f);
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = i % features == 0 ? std::abs(std::round(3 * values[i])) : std::round(values[i] / 2);
  }
  Schema schema = {.types = std::vector<std::string>(features, "q")};
  schema.types[0] = "c";
  const ArrayView view = {
      values.data(), ISO_FLOAT32, Device::cpu(), kRows, features, 4 * features, 4, 0};
  const Matrix matrix({{view}, kRows, features, Device::cpu(), math::nan(), schema}, 1);
  const Params params = with_params({.max_depth = 3}, list);
  const TrainingSet set(backend, matrix.features()->bins(backend, schema, nullptr, 16));
  const auto gradients = upload(backend, random_gradients(kRows * kOutputs));
  const auto margins = zeroed<float>(backend, kRows * kOutputs);
  Scratch scratch(backend);
  OneShard shards;
  const Constraints constraints = make_constraints(backend, params, schema, matrix);
  grow_round({backend, shards, scratch, matrix, {kRows, kOutputs}},
             {params, set.view(), constraints, 0, agree_on_sizes(shards, backend, kRows), 0},
             gradients.data(), margins.data());
  return download(margins);
}

// Small, so that the sanitizers can follow every kernel; the Python tests have the oracles.
TEST_ON_EACH_DEVICE(Round, IsThatOfOneThread) {
  const std::pair<ParamList, int32_t> cases[] = {
      {{{"sketch_outputs", "3"}, {"subsample", "0.6"}, {"sampling_method", "gradient_based"}}, 3},
      {{{"multi_strategy", "multi_output_tree"}, {"max_leaves", "5"}, {"grow_policy", "lossguide"}},
       3},
      {{{"colsample_bytree", "0.7"}, {"colsample_bynode", "0.5"}, {"max_depth", "2"}}, 150},
      {{{"monotone_constraints", "(0,1)"}, {"interaction_constraints", "[[0,1]]"}}, 3}};
  for (const auto& [list, features] : cases) {
    const std::vector<float> margins = margins_after(backend, list, features);
    EXPECT_GT(std::inner_product(margins.begin(), margins.end(), margins.begin(), 0.0), 1);
    EXPECT_TRUE(same_bits(margins, margins_after(*open_cpu(1), list, features))) << list[0].first;
  }
}

}  // namespace
}  // namespace isoboost
