#include <map>

#include "collective/thread_shards.h"
#include "devices.h"
#include "isoboost/isoboost.hpp"
#include "matrix/matrix_builder.h"
#include "refusal.h"

namespace isoboost {
namespace {

Table table_of(const std::vector<float>& values, int32_t columns, int64_t begin, int64_t end) {
  return {.blocks = {dense_array(values.data() + begin * columns, ISO_FLOAT32, end - begin, columns,
                                 Device::cpu())},
          .rows = end - begin,
          .columns = columns};
}

// The buckets must be the sorted values, in runs, with nothing lost and the limit nearly used.
TEST_ON_EACH_DEVICE(Batches, CellsCoverTheValuesInTheirRanges) {
  constexpr int64_t kRows = 700;
  std::vector<float> values = normal_floats(2 * kRows, 1, 0.1f), weights(kRows);
  for (int64_t row = 0; row < kRows; ++row) weights[row] = static_cast<float>(row % 3);
  const std::vector<KeyRange> ranges = {{math::ordered_key(-1), math::ordered_key(-0.5f)},
                                        {math::ordered_key(0.75f), math::ordered_key(0.8f)},
                                        {math::ordered_key(0.9f), math::ordered_key(9)}};
  const auto there = upload(backend, values), weights_there = upload(backend, weights);
  const auto ranges_there = upload(backend, ranges);
  const std::vector<BucketRequest> requests = {
      {1, false, kFullDepth, 40, ranges_there.data(), 3},
      {0, false, kFullDepth, kRows, ranges_there.data(), 3}};
  for (const bool weighted : {false, true}) {
    const auto counted = backend.count_buckets(
        row_major(there.data(), kRows, 2), {weighted ? weights_there.data() : nullptr}, requests);
    for (size_t i = 0; i < requests.size(); ++i) {
      std::map<uint32_t, int64_t> left;
      for (int64_t row = 0; row < kRows; ++row) {
        const float value = values[2 * row + requests[i].column];
        if ((value >= -1 && value <= -0.5f) || (value >= 0.75f && value <= 0.8f) || value >= 0.9f) {
          left[math::ordered_key(value)] += weighted ? row % 3 : 1;
        }
      }
      const size_t most = std::min<size_t>(left.size(), requests[i].most_buckets);
      EXPECT_LE(counted[i].buckets.size(), most);
      EXPECT_GT(counted[i].buckets.size(), i == 0 ? most / 2 : most - 1);
      for (const KeyBucket& bucket : counted[i].buckets) {
        ASSERT_FALSE(left.empty());
        EXPECT_EQ(bucket.low, left.begin()->first);
        EXPECT_TRUE(left.contains(bucket.high));
        int64_t weight = 0;
        for (; !left.empty() && left.begin()->first <= bucket.high; left.erase(left.begin())) {
          weight += left.begin()->second;
        }
        EXPECT_EQ(bucket.weight, weight);
      }
      EXPECT_TRUE(left.empty());
    }
  }
}

TEST_ON_EACH_DEVICE(Batches, ExternalBinsAndTheirSlicesAreThoseOfTheWhole) {
  constexpr int32_t kRows = 70, kColumns = 33;
  const std::vector<float> values = normal_floats(int64_t{kRows} * kColumns, 2, 0.1f);
  MatrixBuilder builder(
      {.keep = ISO_KEEP_BINS_OUTSIDE,
       .max_bin = 8,
       .cache_prefix = testing::TempDir() + "isoboost",
       .open = [&](Device /*data_device*/) { return open_backend(backend.device(), 2); }});
  do {
    builder.add(Matrix(table_of(values, kColumns, 0, 37), 1), nullptr);
    builder.add(Matrix(table_of(values, kColumns, 37, kRows), 1), nullptr);
  } while (builder.end_pass());
  const std::vector<int64_t> chosen = {69, 0, 36, 37, 36};
  const auto part = builder.finish()->slice(chosen);

  const auto cpu = open_cpu(1);
  const Matrix whole(table_of(values, kColumns, 0, kRows), *cpu, nullptr, 8, nullptr, 1);
  const RowSource found = part->features()->source(*cpu), expected = whole.features()->source(*cpu);
  for (int64_t i = 0; i < std::ssize(chosen); ++i) {
    for (int32_t column = 0; column < kColumns; ++column) {
      ASSERT_EQ(found.bins.bin(i, column), expected.bins.bin(chosen[i], column));
    }
  }
}

// One shard has no batches, the shards' weights differ in size, and so do their categories.
TEST(Batches, ShardsGetTheCutsAndCategoriesOfAllRows) {
  constexpr int64_t kRows = 40000;
  const std::vector<int64_t> bounds = {0, 900, 900, kRows};
  const std::vector<std::vector<std::string>> names = {{"z", "b"}, {}, {"b", "a"}};
  std::vector<float> own = normal_floats(3 * kRows, 3), weights(kRows);
  for (int64_t row = 0; row < kRows; ++row) {
    own[3 * row + 1] = row == 5 ? math::nan() : std::max(own[3 * row + 1], 0.5f);
    own[3 * row + 2] = static_cast<float>(row % 2);
    weights[row] = 1 + std::floor(static_cast<float>(row) / 100);
  }
  std::vector<float> all = own;
  for (int64_t row = 0; row < kRows; ++row)
    all[3 * row + 2] = (row < 900 ? 2.0f : 1.0f) - own[3 * row + 2];
  const auto matrix_of = [&](const std::vector<float>& values, int64_t begin, int64_t end,
                             const std::vector<std::string>& categories) {
    auto matrix = std::make_shared<Matrix>(table_of(values, 3, begin, end), 1);
    matrix->set_schema({.types = {"q", "q", "c"}, .categories = {{}, {}, {categories}}});
    const ArrayView array =
        dense_array(weights.data() + begin, ISO_FLOAT32, end - begin, 1, Device::cpu());
    matrix->set_field(Field::kWeight, &array);
    return matrix;
  };
  const auto edges_of = [](const Matrix& matrix, Collective& shards) {
    const auto cpu = open_cpu(1);
    return matrix.features()
        ->bins(*cpu, matrix.schema(), matrix.cut_weights(*cpu), 32, shards)
        ->cuts()
        .edges;
  };
  const std::vector<std::string> merged = {"a", "b", "z"};
  const std::vector<float> expected = edges_of(*matrix_of(all, 0, kRows, merged), one_shard());

  ThreadShards group({open_cpu(1), open_cpu(1), open_cpu(1)});
  group.run([&](int rank) {
    Collective& shards = group.collective(rank);
    const int64_t begin = bounds[rank], end = bounds[rank + 1];
    EXPECT_TRUE(same_bits(edges_of(*matrix_of(all, begin, end, merged), shards), expected));

    MatrixBuilder builder(
        {.max_bin = 32, .threads = 1, .open = [](Device /*data_device*/) { return open_cpu(1); }});
    builder.join({std::shared_ptr<void>(), &shards});
    do {
      if (begin < end) builder.add(*matrix_of(own, begin, end, names[rank]), nullptr);
    } while (builder.end_pass());
    const auto built = builder.finish();
    EXPECT_EQ(built->rows(), end - begin);
    EXPECT_EQ(built->schema().categories[2].strings, merged);
    EXPECT_TRUE(same_bits(edges_of(*built, shards), expected));
    const RowSource rows = built->features()->source(*open_cpu(1));
    for (int64_t row = begin; row < end; row += 101)
      EXPECT_EQ(rows.at(row - begin, 2), all[3 * row + 2]);
  });
}

// Each would otherwise take the other's buckets for those of its own columns and ranges.
TEST(Batches, ShardsThatWantOtherCutsAreRefused) {
  constexpr int64_t kRows = 40000;
  const std::vector<float> values = normal_floats(2 * kRows, 5);
  const auto reference =
      std::make_shared<Matrix>(table_of(values, 1, 0, 9), *open_cpu(1), nullptr, 16, nullptr, 1);
  ThreadShards group({open_cpu(1), open_cpu(1)});
  for (const BuildPlan& odd : {BuildPlan{.max_bin = 17}, BuildPlan{.reference = reference}}) {
    const auto build = [&](int rank) {
      BuildPlan plan = rank == 0 ? BuildPlan{.max_bin = 16} : odd;
      plan.open = [](Device /*data_device*/) { return open_cpu(1); };
      MatrixBuilder builder(plan);
      builder.join({std::shared_ptr<void>(), &group.collective(rank)});
      do {
        builder.add(Matrix(table_of(values, 1, rank * kRows, (rank + 1) * kRows), 1), nullptr);
      } while (builder.end_pass());
    };
    EXPECT_TRUE(is_refused([&] { group.run(build); }, "the same max_bin"));
  }
}

TEST(Batches, TheWrapperBuildsSavesAndLoads) {
  const std::vector<float> values = normal_floats(60, 4);
  const auto rows = [&](int64_t begin, int64_t end) {
    const IsoArray block = iso::host_array(values.data() + 2 * begin, end - begin, 2);
    return iso::Matrix(IsoTable{&block, 1, math::nan(), nullptr});
  };
  const auto pass = [&](auto add) {
    add(rows(0, 11), nullptr);
    add(rows(11, 30), nullptr);
  };
  const std::vector<char> bytes = iso::Matrix::from_batches(pass, ISO_KEEP_FLOATS).save();
  EXPECT_EQ(bytes, rows(0, 30).save());
  EXPECT_EQ(iso::Matrix::load(bytes).slice({3, 4}).save(), rows(3, 5).save());
}

}  // namespace
}  // namespace isoboost
