#include "data/queries.h"

#include <gtest/gtest.h>

#include "devices.h"
#include "refusal.h"

namespace isoboost {
namespace {

using Groups = std::vector<std::vector<uint32_t>>;
using Sizes = std::vector<int64_t>;

template <class T>
Queries from_ids(const std::vector<T>& ids, int32_t type) {
  const int64_t rows = std::ssize(ids);
  return Queries::from_ids({ids.data(), type, Device::cpu(), rows, 1, sizeof(T), 0, 0}, rows);
}

Groups rows_of(const Queries& queries) {
  const QueriesView view = queries.host_view();
  Groups groups(view.count);
  for (int32_t query = 0; query < view.count; ++query) {
    for (uint32_t at = view.starts[query]; at < view.starts[query + 1]; ++at) {
      groups[query].push_back(view.row(at));
    }
  }
  return groups;
}

TEST(Queries, AreNumberedByRisingIdAndKeepTheirRowsInOrder) {
  const Groups expected = {{1, 4}, {3}, {0, 2}};
  EXPECT_EQ(rows_of(from_ids<int8_t>({5, -3, 5, 0, -3}, ISO_INT8)), expected);
  EXPECT_EQ(rows_of(from_ids<double>({5, -3, 5, 0, -3}, ISO_FLOAT64)), expected);
  EXPECT_EQ(rows_of(from_ids<int64_t>({INT64_MAX, INT64_MIN, INT64_MAX, INT64_MAX - 1, INT64_MIN},
                                      ISO_INT64)),
            expected);
  EXPECT_EQ(rows_of(from_ids<uint64_t>({UINT64_MAX, 0, UINT64_MAX, 1ULL << 32, 0}, ISO_UINT64)),
            expected);
}

TEST(Queries, NeedNoListOfRowsIfTheIdsAreSorted) {
  const Queries queries = from_ids<int32_t>({2, 2, 7, 9, 9, 9}, ISO_INT32);
  EXPECT_TRUE(queries.in_row_order());
  EXPECT_EQ(rows_of(queries), (Groups{{0, 1}, {2}, {3, 4, 5}}));
  const QueriesView view = queries.host_view();
  EXPECT_EQ(std::vector(view.by_size, view.by_size + 3), (std::vector{1, 0, 2}));
  EXPECT_EQ(std::vector(view.host_sorted_sizes, view.host_sorted_sizes + 3),
            (std::vector{1U, 2U, 3U}));
}

TEST(Queries, TakeWeightsWithOrWithoutThoseOfEmptyGroups) {
  const Queries queries = Queries::from_sizes(Sizes{0, 2, 0, 1}, 3);
  EXPECT_EQ(rows_of(queries), (Groups{{0, 1}, {2}}));
  EXPECT_EQ(queries.with_weights({5, 7}).row_weights(), (std::vector{5.0f, 5.0f, 7.0f}));
  EXPECT_EQ(queries.with_weights({1, 5, 2, 7}).row_weights(), (std::vector{5.0f, 5.0f, 7.0f}));
  EXPECT_TRUE(is_refused([&] { queries.with_weights({1, 2, 3}); }, "there are 2 queries"));
}

TEST(Queries, RefuseBadSizesAndIds) {
  EXPECT_TRUE(is_refused([] { Queries::from_sizes(Sizes{2, 2}, 5); }, "add up to 4"));
  EXPECT_TRUE(is_refused([] { Queries::from_sizes(Sizes{3, -1, 3}, 5); }, "group[1] is -1"));
  EXPECT_TRUE(is_refused([] { from_ids<float>({1, 1.5f}, ISO_FLOAT32); }, "qid[1] is 1.5"));
  EXPECT_TRUE(is_refused([] { from_ids<float>({math::nan()}, ISO_FLOAT32); }, "whole number"));
}

TEST(GPU_Queries, ReadIdsWithAnyStride) {
  SKIP_WITHOUT_GPU();
  const Buffer<int64_t> ids = upload(*open_gpu(0), Sizes{4, -1, 9, -1, 9, -1, 2});
  EXPECT_EQ(rows_of(Queries::from_ids({ids.data(), ISO_INT64, Device::cuda(0), 4, 1, 16, 0, 0}, 4)),
            (Groups{{3}, {0}, {1, 2}}));
  EXPECT_EQ(
      rows_of(Queries::from_ids({ids.data() + 6, ISO_INT64, Device::cuda(0), 4, 1, -16, 0, 0}, 4)),
      (Groups{{0}, {3}, {1, 2}}));

  const auto gpu = open_gpu(0);
  const Buffer<float> written = upload(*gpu, std::vector<float>{1, 2, 3, 9});
  gpu->fill(written.data(), 2, 9);
  EXPECT_EQ(
      rows_of(Queries::from_ids({written.data(), ISO_FLOAT32, Device::cuda(0), 4, 1, 4, 0, 0}, 4)),
      (Groups{{2}, {0, 1, 3}}));
}

}  // namespace
}  // namespace isoboost
