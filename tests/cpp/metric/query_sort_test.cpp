#include "devices.h"
#include "metric/ranked_samples.h"

namespace isoboost {
namespace {

void expect_stable_order(Backend& backend, const Queries& queries,
                         const std::vector<float>& scores) {
  const QueriesView host = queries.host_view();
  const size_t rows = scores.size();
  const Buffer<float> their_scores = upload(backend, scores);
  const std::vector<uint32_t> poison(rows, UINT32_MAX);
  const Buffer<uint32_t> order = upload(backend, poison), keys = upload(backend, poison),
                         carried = upload(backend, poison);
  Scratch scratch(backend);
  const QueriesView view = queries.view(backend);
  backend.sort_queries(view, their_scores.data(), order.data(), scratch);
  backend.rank_rows({view, their_scores.data(), their_scores.data()}, {keys.data(), carried.data()},
                    scratch);

  const auto got_order = download(order), got_keys = download(keys),
             got_carried = download(carried);
  for (int32_t query = 0; query < host.count; ++query) {
    SCOPED_TRACE(testing::Message() << "query " << query << " of " << host.size(query) << " rows");
    const std::vector<uint32_t> expected = rows_by_score(host, query, scores);
    for (uint32_t rank = 0; rank < expected.size(); ++rank) {
      const uint32_t at = host.starts[query] + rank;
      const float score = scores[expected[rank]];
      ASSERT_EQ(got_order[at], expected[rank]) << "rank " << rank;
      ASSERT_EQ(got_keys[at], falling_key(score)) << "rank " << rank;
      ASSERT_EQ(got_carried[at], math::bit_cast<uint32_t>(score)) << "rank " << rank;
    }
  }
}

TEST_ON_EACH_DEVICE(QuerySort, EqualsAStableSort) {
  for_each_layout([&](const Queries& queries, uint32_t rows) {
    expect_stable_order(backend, queries, tied_scores(rows));
  });
}

TEST_ON_EACH_DEVICE(QuerySort, OrdersScoresByTheirLastBits) {
  expect_stable_order(backend, grouped({2, 9, 64, 200, 1024, 1500}, true), close_scores(2799));
}

// More of them than one round of a GPU's block cuts into tiles.
TEST(GPU_QuerySort, OrdersManyLongQueries) {
  SKIP_WITHOUT_GPU();
  const std::vector<int64_t> sizes(515, 1025);
  expect_stable_order(*open_gpu(0), grouped(sizes, false), tied_scores(sizes.size() * sizes[0]));
}

}  // namespace
}  // namespace isoboost
