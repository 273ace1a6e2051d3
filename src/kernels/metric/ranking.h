// Rankings: the rows of each query in descending order of score. A position is an index into an
// array that holds the queries one after another; a rank is a position counted from its query's
// start.
#pragma once

#include <algorithm>

#include "kernels/data/queries_view.h"

namespace isoboost {

constexpr uint32_t kNanKey = 0;
constexpr uint32_t kNoKey = UINT32_MAX;  // for padding: it follows the key of every score

// Returns a sort key that rises as the score falls. NaN sorts first, so one look at a ranked query
// finds it.
HOST_DEVICE uint32_t falling_key(float score) {
  return math::is_nan(score) ? kNanKey : ~math::ordered_key(score);
}

// Both arrays have an entry for each position, and a query's first position holds its best row.
// `keys` are the scores' falling_key, and `values` are as RankInput::value gives them.
struct Ranking {
  uint32_t* keys;
  uint32_t* values;
};

// The scores to rank, by row, with the queries that group the rows.
struct RankInput {
  QueriesView queries;
  const float* scores;
  // If not null, each row is represented by the bits of its entry here rather than by its number,
  // which saves gathering them afterwards.
  const float* carried = nullptr;

  HOST_DEVICE uint32_t key(uint32_t position) const {
    return falling_key(scores[queries.row(position)]);
  }
  HOST_DEVICE uint32_t value(uint32_t position) const {
    const uint32_t row = queries.row(position);
    return carried ? math::bit_cast<uint32_t>(carried[row]) : row;
  }

  // read_keys and read give key() and value() for a run of positions, in forms that a CPU
  // vectorises.
  void read_keys(uint32_t first, uint32_t count, uint32_t* __restrict out) const {
    if (queries.rows) {
      for (uint32_t i = 0; i < count; ++i) out[i] = key(first + i);
    } else {
      for (size_t i = 0; i < count; ++i) out[i] = falling_key(scores[first + i]);
    }
  }
  void read(uint32_t first, uint32_t count, Ranking out) const {
    read_keys(first, count, out.keys);
    if (carried && !queries.rows) {
      memcpy(out.values, carried + first, count * sizeof(float));
    } else {
      for (uint32_t i = 0; i < count; ++i) out.values[i] = value(first + i);
    }
  }
};

// Candidates for the top k are found without sorting. A query's rows are divided into at least k
// interleaved stripes, and a row that is worse than the best rows of k stripes cannot be in the top
// k. Returns the number of stripes for k = `depth`.
inline uint32_t top_k_stripes(uint32_t depth) { return math::ceil_div(depth, 32U) * 32; }

// Returns the query that holds a position.
HOST_DEVICE int32_t query_at(const QueriesView& queries, uint32_t position) {
  return math::partition_point(
      queries.count - 1, [&](int32_t query) { return queries.starts[query + 1] <= position; });
}

// Calls visit(query, begin, end) for each query's share of the positions from `begin` to `end`.
template <class Visit>
HOST_DEVICE void visit_spans(const QueriesView& queries, uint32_t begin, uint32_t end,
                             Visit visit) {
  for (int32_t query = query_at(queries, begin); begin < end; ++query) {
    const uint32_t stop = math::min(end, queries.starts[query + 1]);
    visit(query, begin, stop);
    begin = stop;
  }
}

// Returns how many queries have at most `size` rows. They come first in `by_size`.
inline int32_t queries_up_to(const QueriesView& queries, uint32_t size) {
  const uint32_t* sizes = queries.host_sorted_sizes;
  return static_cast<int32_t>(std::upper_bound(sizes, sizes + queries.count, size) - sizes);
}

}  // namespace isoboost
