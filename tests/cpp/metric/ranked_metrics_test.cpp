// The values themselves are checked against other libraries in tests/python. Here: that every back
// end gives the same bits, stage by stage, within the promised memory.
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "base/error.h"
#include "devices.h"
#include "metric/ranked_samples.h"
#include "metric/table.h"

namespace isoboost {
namespace {

enum class Labels : uint8_t { kBinary, kGraded, kReal };

std::vector<float> draw_labels(size_t rows, Labels kind) {
  std::mt19937 random(3);
  std::vector<float> labels(rows);
  for (float& label : labels) {
    const auto draw = static_cast<float>(random() % 1000);
    label = kind == Labels::kReal     ? draw / 64 - 3
            : kind == Labels::kGraded ? std::floor(draw * draw / 200000)
                                      : std::floor(draw / 700);
  }
  return labels;
}

std::vector<float> draw_weights(size_t size) {
  std::mt19937 random(4);
  std::vector<float> weights(size);
  for (float& weight : weights) weight = static_cast<float>(random() % 1000) / 300;
  return weights;
}

struct MetricCase {
  Labels labels;
  std::vector<std::string> metrics;
  RankSettings settings;
};

const MetricCase kWholeLists = {Labels::kBinary,
                                {"ndcg", "map-", "pre", "mrr", "recall@700", "auc", "aucpr"}};
const MetricCase kGrades = {Labels::kGraded, {"auc", "ndcg@10"}};
const MetricCase kRealLabels = {Labels::kReal, {"auc", "ndcg@5"}, {.exponential_gain = false}};
// Where all metrics have small cut-offs, queries are selected from rather than sorted.
const MetricCase kTopHits = {Labels::kBinary, {"map@32", "pre@10", "mrr@3", "recall@40"}};
const MetricCase kTopGrades = {Labels::kGraded, {"ndcg@32"}, {.merge_ties = false}};
const MetricCase kTopRealLabels = {Labels::kReal, {"ndcg@5"}, {.exponential_gain = false}};
const std::vector<MetricCase> kCases = {kWholeLists, kGrades,    kRealLabels,
                                        kTopHits,    kTopGrades, kTopRealLabels};

struct Outcome {
  std::vector<double> means;
  std::vector<double> per_query;
  size_t scratch_bytes;
};

Outcome evaluate(Backend& backend, const MetricCase& wanted, const Queries& queries,
                 const std::vector<float>& scores, const std::vector<float>& row_weights = {}) {
  const auto labels = upload(backend, draw_labels(scores.size(), wanted.labels));
  const auto their_scores = upload(backend, scores), weights = upload(backend, row_weights);
  RankedLabels column(backend, std::ssize(scores), labels.data(), weights.data(), queries);
  std::vector<RankedMetric> metrics;
  for (const std::string& name : wanted.metrics) metrics.push_back(parse_metric(name).ranked);
  const Buffer<double> per_query(backend, metrics.size() * column.queries().count);
  Scratch scratch(backend);
  auto means = evaluate_ranked({{&column, 1}, their_scores.data()}, metrics, wanted.settings,
                               scratch, per_query.data());
  while (take_warning()) {
  }
  return {std::move(means), download(per_query), scratch.peak_bytes()};
}

testing::AssertionResult same_value(double got, double expected) {
  if (got == expected || (math::is_nan(got) && math::is_nan(expected))) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << got << " is off by " << got - expected;
}

void expect_same(const MetricCase& wanted, const Outcome& got, const Outcome& expected) {
  const size_t queries = got.per_query.size() / got.means.size();
  for (size_t i = 0; i < got.per_query.size(); ++i) {
    ASSERT_TRUE(same_value(got.per_query[i], expected.per_query[i]))
        << wanted.metrics[i / queries] << ", query " << i % queries;
  }
  for (size_t i = 0; i < got.means.size(); ++i) {
    ASSERT_TRUE(same_value(got.means[i], expected.means[i])) << "mean of " << wanted.metrics[i];
  }
}

void expect_one_threads(Backend& backend, const MetricCase& wanted, const Queries& plain) {
  SCOPED_TRACE(concat(wanted.metrics[0], " and the rest, in ", plain.count(), " queries"));
  const Queries queries = plain.with_weights(draw_weights(plain.count()));
  const std::vector<float> scores = tied_scores(plain.host_view().starts[plain.count()]);
  expect_same(wanted, evaluate(backend, wanted, queries, scores),
              evaluate(*open_cpu(1), wanted, queries, scores));
}

TEST(RankedMetrics, EqualOneThreadsInEveryLayout) {
  for_each_layout([&](const Queries& queries, uint32_t rows) {
    for (const MetricCase& wanted : kCases) {
      // Its 32 passes are slow, and the same code as the graded labels' three.
      if (wanted.labels == Labels::kReal && wanted.metrics[0] == "auc" && rows > 10000) continue;
      expect_one_threads(*open_cpu(3), wanted, queries);
    }
  });
}

// The next few reach each GPU kernel and path with little work, since sanitizers slow every launch.

TEST_ON_EACH_DEVICE(RankedMetrics, EqualOneThreadsOnShortQueries) {
  expect_one_threads(backend, kWholeLists, grouped({3, 1, 32, 33, 65, 129, 257, 513, 1024}, true));
}

TEST_ON_EACH_DEVICE(RankedMetrics, EqualOneThreadsOnManyQueries) {
  expect_one_threads(backend, kGrades, grouped(std::vector<int64_t>(300, 3), false));
}

TEST_ON_EACH_DEVICE(RankedMetrics, EqualOneThreadsOnOneLongQuery) {
  expect_one_threads(backend, kWholeLists, grouped({1}, false));
  expect_one_threads(backend, kWholeLists, grouped({8192}, false));
  expect_one_threads(backend, kWholeLists, grouped({17001}, false));
}

TEST_ON_EACH_DEVICE(RankedMetrics, EqualOneThreadsOnLongAndShortQueries) {
  expect_one_threads(backend, kGrades, grouped({4097, 9, 1025, 300}, true));
}

TEST_ON_EACH_DEVICE(RankedMetrics, EqualOneThreadsAfterSelection) {
  expect_one_threads(backend, kTopHits, grouped({9, 9000}, true));
  expect_one_threads(backend, kTopGrades, grouped({4097}, false));
  expect_one_threads(backend, kTopRealLabels, grouped({5000, 40, 2000}, false));
  expect_one_threads(backend, {Labels::kGraded, {"ndcg@129"}}, grouped({20480}, false));
}

// One metric without a cut-off has all rows sorted for the others too.
TEST_ON_EACH_DEVICE(RankedMetrics, TopRanksEqualThoseOfAWholeRanking) {
  const std::vector<int64_t> sizes = {1, 2, 31, 32, 33, 127, 128, 129, 600, 4096};
  const size_t rows = std::reduce(sizes.begin(), sizes.end());
  std::vector<float> few(rows), rising(rows);
  for (size_t row = 0; row < rows; ++row) {
    few[row] = static_cast<float>(row % 32);
    rising[row] = static_cast<float>(row);
  }
  const std::vector<MetricCase> cases = {
      {Labels::kBinary, {"pre@1", "map@32", "mrr@33", "recall@97", "map@128"}},
      {Labels::kGraded, {"ndcg@10", "ndcg@100"}},
      {Labels::kReal, {"ndcg@7"}, {.exponential_gain = false}}};
  bool scattered = false;
  for (const auto& scores : {rising, tied_scores(rows), few, close_scores(rows)}) {
    const Queries queries = grouped(sizes, std::exchange(scattered, !scattered));
    for (MetricCase top_k_case : cases) {
      for (const bool merge_ties : {false, true}) {
        top_k_case.settings.merge_ties = merge_ties;
        MetricCase whole = top_k_case;
        whole.metrics.emplace_back("ndcg");
        expect_same(top_k_case, evaluate(backend, top_k_case, queries, scores),
                    evaluate(*open_cpu(1), whole, queries, scores));
      }
    }
  }
}

TEST_ON_EACH_DEVICE(RankedMetrics, RefuseANanOnEveryPath) {
  for (const int64_t size : {100, 9000}) {
    std::vector<float> scores = close_scores(size + 5);
    scores.back() = math::nan();
    for (const MetricCase& wanted : {kWholeLists, kTopHits}) {
      EXPECT_THROW(evaluate(backend, wanted, grouped({5, size}, false), scores), InvalidArgument);
    }
  }
}

TEST_ON_EACH_DEVICE(RankedMetrics, EqualOneThreadsOnRealLabels) {
  expect_one_threads(backend, kRealLabels, grouped({5, 600, 40}, true));
}

TEST_ON_EACH_DEVICE(RankedMetrics, EqualOneThreadsOnWeightedRows) {
  // The CPU's totals of pairs need the larger size to span several tasks.
  for (const size_t rows : {1, 2, 513, backend.device().is_cpu() ? 100001 : 9001}) {
    SCOPED_TRACE(concat(rows, " rows"));
    const MetricCase areas = {Labels::kBinary, {"auc", "aucpr"}};
    const std::vector<float> scores = tied_scores(rows), weights = draw_weights(rows);
    expect_same(areas, evaluate(backend, areas, {}, scores, weights),
                evaluate(*open_cpu(1), areas, {}, scores, weights));
  }
}

TEST(RankedMetrics, ChanceOfNoHitEqualsItsProduct) {
  for (const double size : {130.0, 200.0, 1000.0, 5e4, 4e6, 2e9}) {
    for (const double hits : {1.0, 64.0, 65.0, 100.0, 900.0, 13000.0, 1e6}) {
      long double product = 1;
      for (int drawn = 0; drawn < 50000 && drawn + hits <= size; ++drawn) {
        const auto expected = static_cast<double>(product);
        ASSERT_NEAR(chance_of_no_hit(size, hits, drawn), expected, 1e-10 * expected + 1e-18)
            << drawn << " drawn of " << size << " with " << hits << " hits";
        product *= 1 - static_cast<long double>(hits) / (size - drawn);
      }
    }
  }
}

TEST_ON_EACH_DEVICE(RankedMetrics, TotalsRunAlongTheRanking) {
  Scratch scratch(backend);
  for (const uint32_t size : {0, 1, 33, 16384, 100001}) {
    std::vector<uint32_t> values(size);
    std::vector<uint64_t> expected(size + 1);
    for (uint32_t i = 0; i < size; ++i) {
      values[i] = math::bit_cast<uint32_t>(static_cast<float>(i % 7));
      expected[i + 1] = expected[i] + (uint64_t{i % 7} << 50);  // wraps around
    }
    const auto their_values = upload(backend, values);
    const Buffer<uint64_t> totals(backend, size + 1);
    backend.scan_gains({{.scale = 0x1p50}, their_values.data()}, size, totals.data(), scratch);
    ASSERT_TRUE(same_bits(download(totals), expected)) << size << " values";
  }
}

TEST_ON_EACH_DEVICE(RankedMetrics, LinearGainsCountInTheUnitOfTheirQuery) {
  const Queries queries = grouped({2, 1, 2}, false);
  const std::vector<float> labels = {1, -3, 0, 0x1p100f, 0x1p99f};
  const auto their_labels = upload(backend, labels);
  const auto their_max_labels = zeroed<uint32_t>(backend, 3);
  backend.find_max_labels(queries.view(backend), their_labels.data(), 5, their_max_labels.data());
  const std::vector<uint32_t> max_labels = download(their_max_labels);

  // A GPU's scan reads the gains one at a time, as here.
  std::vector<uint32_t> values(labels.size());
  std::ranges::transform(labels, values.begin(),
                         [](float label) { return math::bit_cast<uint32_t>(label); });
  const GainItems items = {
      {.scale = 16, .max_labels = max_labels.data()}, values.data(), false, queries.host_view()};
  std::vector<int64_t> gains(labels.size());
  for (int item = 0; item < 5; ++item) gains[item] = static_cast<int64_t>(items[item]);
  EXPECT_EQ(gains, (std::vector<int64_t>{4, -12, 0, 8, 4}));
}

TEST_ON_EACH_DEVICE(RankedMetrics, SelectionKeepsTheTopK) {
  Scratch scratch(backend);
  for_each_layout([&](const Queries& queries, uint32_t rows) {
    constexpr uint32_t kDepth = 40;
    std::vector<float> scores(rows);
    std::mt19937 random(5);
    for (float& score : scores) score = static_cast<float>(random() % 20000);
    const auto their_scores = upload(backend, scores);
    const Buffer<uint32_t> out(backend, rows);
    const auto starts = backend.select_top_k({queries.view(backend), their_scores.data()}, rows,
                                             kDepth, out.data(), scratch);
    ASSERT_LE(starts.back(), rows > 100000 && queries.count() < 10 ? rows / 10 : rows);
    const auto kept = download(backend, out.data(), starts.back());

    const QueriesView host = queries.host_view();
    for (int32_t query = 0; query < host.count; ++query) {
      std::vector<uint32_t> candidates = rows_by_score(host, query, scores);
      const float least = scores[candidates[std::min(kDepth, host.size(query)) - 1]];
      std::erase_if(candidates, [&](uint32_t row) { return scores[row] < least; });
      std::ranges::sort(candidates);
      std::vector<uint32_t> got(kept.begin() + starts[query], kept.begin() + starts[query + 1]);
      std::erase_if(got, [&](uint32_t row) { return scores[row] < least; });
      ASSERT_EQ(got, candidates) << "query " << query << " of " << host.size(query) << " rows";
    }
  });
}

TEST_ON_EACH_DEVICE(RankedMetrics, NeedNoMoreScratchThanTraining) {
  constexpr int64_t kRows = 200000;
  constexpr size_t kMostBytes = 22 * kRows;
  const std::vector<float> all_tied(kRows);
  const Queries two = Queries::from_sizes(std::vector<int64_t>{1, kRows - 1}, kRows);
  for (const MetricCase& wanted : kCases) {
    EXPECT_LE(evaluate(backend, wanted, two, all_tied).scratch_bytes, kMostBytes)
        << wanted.metrics[0];
  }
  const MetricCase areas = {Labels::kBinary, {"auc", "aucpr"}};
  EXPECT_LE(evaluate(backend, areas, {}, all_tied, draw_weights(kRows)).scratch_bytes, kMostBytes);
}

}  // namespace
}  // namespace isoboost
