#include <gtest/gtest.h>

#include <random>

#include "base/error.h"
#include "data/queries.h"
#include "devices.h"
#include "objective/lambdamart_plan.h"
#include "objective/lambdamart_reference.h"

namespace isoboost {
namespace {

using Sizes = std::vector<int64_t>;

constexpr uint32_t kRounds = 3;

struct RankingProblem {
  LambdaMartSettings settings;
  Queries queries;
  std::vector<float> labels;
  std::vector<std::vector<float>> scores;  // by round
};

// Scores start equal, then have many ties, then none. Queries 1 and 2 have one label each.
RankingProblem make_problem(const LambdaMartSettings& settings, const Sizes& sizes,
                            bool scattered) {
  std::mt19937 random(7);
  std::vector<int32_t> ids;
  std::vector<float> weights;
  for (int32_t query = 0; query < std::ssize(sizes); ++query) {
    ids.insert(ids.end(), sizes[query], query);
    if (scattered) weights.push_back(static_cast<float>(1 + random() % 9));
  }
  if (scattered) std::ranges::shuffle(ids, random);
  const int64_t rows = std::ssize(ids);
  const ArrayView view = {ids.data(), ISO_INT32, Device::cpu(), rows, 1, 4, 4, 0};
  RankingProblem problem = {settings, Queries::from_ids(view, rows).with_weights(weights)};
  problem.scores.resize(kRounds);
  const float label_step = settings.exponential_gain ? 1 : 0.3f;
  std::normal_distribution<float> normal;
  for (const int32_t id : ids) {
    const auto grade = id == 1 || id == 2 ? id - 1 : std::min(random() % 5, random() % 5);
    problem.labels.push_back(settings.weight == PairWeight::kMap
                                 ? static_cast<float>(grade % 2)
                                 : static_cast<float>(grade) * label_step);
    problem.scores[0].push_back(0.5f);
    problem.scores[1].push_back(std::round(2 * normal(random)) / 2);
    problem.scores[2].push_back(2 * normal(random));
  }
  return problem;
}

RandomSource source(uint32_t round) { return {11, round, Purpose::kRankingPairs}; }

struct Round {
  std::vector<Gradient> gradients;
  std::vector<float> biases;
};

std::vector<Round> run(Backend& backend, const RankingProblem& problem) {
  Scratch scratch(backend);
  const Buffer<float> labels = upload(backend, problem.labels);
  const LambdaMartPlan plan(backend, problem.settings, problem.queries, labels.data(), scratch);
  Buffer<float> biases;
  std::vector<Round> rounds;
  for (uint32_t round = 0; round < problem.scores.size(); ++round) {
    const Buffer<float> scores = upload(backend, problem.scores[round]);
    const Buffer<Gradient> out =
        upload(backend, std::vector(labels.size(), Gradient{math::nan(), math::nan()}));
    plan.compute_gradients(backend, scores.data(), source(round), biases, scratch, out.data());
    rounds.push_back({download(out), download(biases)});
  }
  return rounds;
}

// Calls check(problem) for each metric with each of these ways to form and weigh pairs.
template <class Check>
void for_each_problem(const Sizes& sizes, Check check) {
  const std::vector<LambdaMartSettings> kinds = {
      {},
      {.pairs = 1, .normalise = false},
      {.pairs = 5, .by_gap = false, .exponential_gain = false},
      {.pairs = 70},
      {.unbiased = true},
      {.pairs = 40, .by_gap = false, .unbiased = true, .bias_norm = 0},
      {.drawn = true, .pairs = 1},
      {.drawn = true, .pairs = 3, .normalise = false, .exponential_gain = false},
      {.drawn = true, .pairs = 4, .unbiased = true, .bias_norm = 2},
  };
  for (size_t kind = 0; kind < kinds.size(); ++kind) {
    for (const auto& [name, weight] : {std::pair{"pairwise", PairWeight::kEqual},
                                       {"ndcg", PairWeight::kNdcg},
                                       {"map", PairWeight::kMap}}) {
      const bool scattered = (kind + static_cast<size_t>(weight)) % 2 == 1;
      SCOPED_TRACE(concat(name, ", kind ", kind, scattered ? ", scattered and weighted" : ""));
      LambdaMartSettings settings = kinds[kind];
      settings.weight = weight;
      check(make_problem(settings, sizes, scattered));
    }
  }
}

// A failure counts the rows for which matches(row) is false, and shows the first few beside
// expected(row).
template <class Matches, class Expected>
testing::AssertionResult all_rows(const RankingProblem& problem, const Round& found,
                                  Matches matches, Expected expected) {
  const QueriesView queries = problem.queries.host_view();
  size_t wrong = 0;
  std::string shown;
  for (int32_t query = 0; query < queries.count; ++query) {
    for (uint32_t place = 0; place < queries.size(query); ++place) {
      const uint32_t row = queries.row(queries.starts[query] + place);
      if (matches(row) || ++wrong > 3) continue;
      const auto [g, h] = expected(row);
      shown +=
          concat("\nrow ", place, " of the ", queries.size(query), " in query ", query, " has ",
                 found.gradients[row].g, ", ", found.gradients[row].h, " for ", g, ", ", h);
    }
  }
  return testing::AssertionResult(wrong == 0) << wrong << " rows are wrong" << shown;
}

void expect_reference(const RankingProblem& problem) {
  const std::vector<Round> rounds = run(*open_cpu(1), problem);
  // The weight of two close ranks is a difference of floats that are nearer the lower they lie.
  const QueriesView queries = problem.queries.host_view();
  const double tolerance = 1e-6 * queries.host_sorted_sizes[queries.count - 1];
  reference::LambdaMart expected(problem.settings, rounds[0].biases.size() / 2);
  for (uint32_t round = 0; round < kRounds; ++round) {
    SCOPED_TRACE(concat("round ", round));
    expected.round(queries, problem.scores[round], problem.labels, source(round));
    const double slack = 1e-6 * std::ranges::max(expected.h);
    const auto is_near = [&](uint32_t row) {
      const auto [g, h] = rounds[round].gradients[row];
      return std::abs(g - expected.g[row]) + std::abs(h - expected.h[row]) <=
             tolerance * (std::abs(expected.g[row]) + expected.h[row]) + slack;
    };
    ASSERT_TRUE(all_rows(problem, rounds[round], is_near, [&](uint32_t row) {
      return std::pair(expected.g[row], expected.h[row]);
    }));
    for (size_t i = 0; i < expected.biases.size(); ++i) {
      ASSERT_NEAR(rounds[round].biases[i], expected.biases[i], 1e-3 * expected.biases[i]) << i;
    }
  }
}

void expect_same_bits(Backend& backend, const RankingProblem& problem) {
  const std::vector<Round> expected = run(*open_cpu(1), problem), found = run(backend, problem);
  for (uint32_t round = 0; round < kRounds; ++round) {
    SCOPED_TRACE(concat("round ", round));
    const auto wanted = [&](uint32_t row) { return expected[round].gradients[row]; };
    const auto is_same = [&](uint32_t row) {
      return math::bit_cast<uint64_t>(found[round].gradients[row]) ==
             math::bit_cast<uint64_t>(wanted(row));
    };
    ASSERT_TRUE(all_rows(problem, found[round], is_same, wanted));
    ASSERT_EQ(found[round].biases, expected[round].biases);
  }
}

const Sizes kSmallSizes = {9, 5, 6, 1, 2, 3, 16, 17, 31, 32, 33, 34, 64, 65, 97};
// Queries that several tasks or many warps share.
const Sizes kMixedSizes = {9, 5, 6, 1, 2, 3, 17, 32, 33, 4000, 64, 65, 513, 12001, 130, 4};

TEST(LambdaMart, AgreesWithTheDefinition) { for_each_problem(kSmallSizes, expect_reference); }

TEST(LambdaMart, AgreesWithTheDefinitionOnLongQueries) {
  expect_reference(make_problem({.weight = PairWeight::kEqual}, {4500}, false));
  expect_reference(make_problem({.weight = PairWeight::kEqual, .pairs = 600}, {700}, false));
  expect_reference(make_problem({.pairs = 2}, {700}, false));
  expect_reference(make_problem({PairWeight::kMap, true, 1}, {1500}, false));
}

TEST(LambdaMart, GivesTheSameBitsOnManyThreads) {
  for_each_problem(kMixedSizes, [](const RankingProblem& p) { expect_same_bits(*open_cpu(3), p); });
}

TEST(LambdaMart, StaysFiniteAtExtremeScoresAndLabels) {
  RankingProblem problem = {{.unbiased = true}, Queries::whole(4), {31, 0, 1, 30}};
  problem.scores = {{-3e38f, 3e38f, 0, 1e-40f}, {math::infinity(), math::infinity(), 0, -200}};
  for (const Round& round : run(*open_cpu(1), problem)) {
    EXPECT_LE(round.gradients[0].g, 0);
    EXPECT_GE(round.gradients[1].g, 0);
    for (const auto [g, h] : round.gradients) {
      EXPECT_TRUE(std::isfinite(g) && std::isfinite(h) && (g == 0 || h > 0)) << g << ", " << h;
    }
  }
}

TEST(LambdaMart, DoesNotDependOnTheUnitOfLinearGains) {
  RankingProblem problem = make_problem({.exponential_gain = false}, kSmallSizes, false);
  const std::vector<Gradient> expected = run(*open_cpu(1), problem).back().gradients;
  for (const float unit : {0x1p90f, 0x1p-100f, 0x1p-90f}) {
    for (float& label : problem.labels) label *= unit;
    const std::vector<Gradient> found = run(*open_cpu(1), problem).back().gradients;
    EXPECT_EQ(memcmp(found.data(), expected.data(), found.size() * sizeof(Gradient)), 0) << unit;
  }
}

// The next few reach each GPU kernel and path with little work, since sanitizers slow every launch.

void expect_same_bits(Backend& backend, const Sizes& sizes,
                      const std::vector<LambdaMartSettings>& kinds) {
  for (size_t kind = 0; kind < kinds.size(); ++kind) {
    SCOPED_TRACE(concat("kind ", kind));
    expect_same_bits(backend, make_problem(kinds[kind], sizes, kind % 2 == 1));
  }
}

TEST_ON_EACH_DEVICE(LambdaMart, EqualsOneThreadOnTopPairs) {
  expect_same_bits(
      backend, kSmallSizes,
      {{.weight = PairWeight::kNdcg},
       {.weight = PairWeight::kEqual, .pairs = 1, .normalise = false},
       {.weight = PairWeight::kNdcg, .pairs = 5, .by_gap = false, .exponential_gain = false},
       {.weight = PairWeight::kMap, .pairs = 70}});
}

TEST_ON_EACH_DEVICE(LambdaMart, EqualsOneThreadOnDrawnPairs) {
  expect_same_bits(backend, kSmallSizes,
                   {{.weight = PairWeight::kEqual, .drawn = true, .pairs = 1},
                    {.weight = PairWeight::kNdcg, .drawn = true, .pairs = 3, .normalise = false},
                    {.weight = PairWeight::kMap, .drawn = true, .pairs = 2}});
}

TEST_ON_EACH_DEVICE(LambdaMart, EqualsOneThreadWithPositionBias) {
  expect_same_bits(
      backend, kSmallSizes,
      {{.weight = PairWeight::kMap, .unbiased = true},
       {.weight = PairWeight::kEqual, .pairs = 40, .unbiased = true, .bias_norm = 0},
       {.weight = PairWeight::kNdcg, .drawn = true, .pairs = 4, .unbiased = true, .bias_norm = 2}});
}

const Sizes kLongSizes = {9, 5, 6, 4200, 33, 1025};

TEST_ON_EACH_DEVICE(LambdaMart, EqualsOneThreadOnTopPairsOfLongQueries) {
  expect_same_bits(
      backend, make_problem({.weight = PairWeight::kNdcg, .unbiased = true}, kLongSizes, false));
}

TEST_ON_EACH_DEVICE(LambdaMart, EqualsOneThreadOnDrawnPairsOfLongQueries) {
  expect_same_bits(backend, make_problem({.weight = PairWeight::kMap, .drawn = true, .pairs = 2},
                                         kLongSizes, true));
}

}  // namespace
}  // namespace isoboost
