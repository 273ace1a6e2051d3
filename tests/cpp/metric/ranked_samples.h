// Queries and scores that reach every path of ranking.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "backend/backend.h"
#include "data/queries.h"

namespace isoboost {

inline Queries grouped(const std::vector<int64_t>& sizes, bool scattered) {
  std::vector<int32_t> ids;
  for (size_t query = 0; query < sizes.size(); ++query) {
    ids.insert(ids.end(), sizes[query], static_cast<int32_t>(query));
  }
  if (scattered) std::shuffle(ids.begin(), ids.end(), std::mt19937(1));
  const auto rows = static_cast<int64_t>(ids.size());
  return Queries::from_ids({ids.data(), ISO_INT32, Device::cpu(), rows, 1, 4, 4, 0}, rows);
}

// Half are of a few values, with both zeros and both infinities among them.
inline std::vector<float> tied_scores(size_t rows) {
  const std::vector<float> common = {0.0f, -0.0f, 1.5f, -2, math::infinity(), -math::infinity()};
  std::mt19937 random(2);
  std::normal_distribution<float> normal;
  std::vector<float> scores(rows);
  for (float& score : scores) score = random() % 2 ? normal(random) : common[random() % 6];
  return scores;
}

// They differ only in their last bits, which a short query's sort on the CPU first leaves out where
// a few others are far away.
inline std::vector<float> close_scores(size_t rows) {
  std::mt19937 random(6);
  std::vector<float> scores(rows);
  for (float& score : scores) score = 1 + static_cast<float>(random() % 3000) * 0x1p-23f;
  for (size_t row = 0; row < rows; row += 300) scores[row] = -1;
  return scores;
}

// Calls check(queries, rows) with sizes on both sides of every point where a back end changes its
// method, and with each query's rows together and scattered.
template <class Check>
void for_each_layout(Check check) {
  const std::vector<std::vector<int64_t>> layouts = {
      {1},
      {1024},
      {1025},
      {140001},
      {3, 1, 2, 16, 17, 31, 32, 33, 64, 65, 127, 128, 129, 256, 257, 512, 513, 1023, 1024, 7},
      {5, 2000, 40},
      {4097, 9, 1025, 100000, 4096, 300, 8192, 8193},
      std::vector<int64_t>(260, 1025),
  };
  for (size_t layout = 0; layout < layouts.size(); ++layout) {
    for (const bool scattered : {false, true}) {
      if (scattered && (layouts[layout].size() == 1 || layout + 1 == layouts.size())) continue;
      SCOPED_TRACE(testing::Message() << "layout " << layout << (scattered ? ", scattered" : ""));
      const Queries queries = grouped(layouts[layout], scattered);
      check(queries, queries.host_view().starts[queries.count()]);
    }
  }
}

inline std::vector<uint32_t> rows_by_score(const QueriesView& host, int32_t query,
                                           const std::vector<float>& scores) {
  std::vector<uint32_t> rows(host.size(query));
  for (uint32_t i = 0; i < rows.size(); ++i) rows[i] = host.row(host.starts[query] + i);
  std::ranges::stable_sort(rows, [&](uint32_t a, uint32_t b) { return scores[a] > scores[b]; });
  return rows;
}

}  // namespace isoboost
