// The arguments of one round of LambdaMART, for the passes in passes.h. All pointers are into one
// back end's memory. A pair's lambda is the gradient that it adds to its upper row. Sums over pairs
// are integers, in fixed-point steps whose size each query chooses.
#pragma once

#include "kernels/data/queries_view.h"
#include "kernels/data/row_numbers.h"
#include "math/fixed_point.h"
#include "math/philox.h"

namespace isoboost {

// The metric whose change on swapping two documents weighs their pair.
enum class PairWeight : uint8_t { kEqual, kNdcg, kMap };

// The lambdarank_* parameters, with the objective's choice of metric.
struct LambdaMartSettings {
  PairWeight weight = PairWeight::kNdcg;
  bool drawn = false;     // partners are drawn at random, rather than taken from the top k
  uint32_t pairs = 32;    // the draws for each row, or k
  bool normalise = true;  // lambdarank_normalization
  bool by_gap = true;     // a pair's weight is divided by its gap in score
  bool exponential_gain = true;
  bool unbiased = false;
  float bias_norm = 1;

  bool operator==(const LambdaMartSettings&) const = default;

  // How many of a query's first ranks have sums that several threads add to, and that are therefore
  // kept as integers.
  HOST_DEVICE uint32_t atomic_ranks(uint32_t size) const {
    return drawn ? size : math::min(size, pairs);
  }
};

// Up to kSize consecutive ranks of one query.
struct alignas(8) RankTile {
  static constexpr uint32_t kSize = 32;

  int32_t query;
  uint32_t first_rank;
};

// The rows of a query that have one label, as a range of the query's entries in `by_label`.
struct alignas(8) LabelRun {
  uint32_t first;
  uint32_t count;
};

// How likely each display position is to be clicked, and to be skipped, relative to the first.
struct PositionBias {
  uint32_t positions = 0;  // 0: there is no debiasing
  float* values;           // the click bias of each position, then the skip bias of each
  int32_t* headroom;       // no pair is enlarged by more than 2 to this power
  // This round's evidence for `values`. Queries are spread over several copies of the table, so
  // that few threads add to one address.
  int64_t* costs;
  uint32_t copies;
};

struct LambdaMartJob {
  LambdaMartSettings settings;
  QueriesView queries;
  const float* labels;

  // ---- Fixed for a data set ----
  RowNumbers numbers;
  int64_t all_queries;    // of all shards
  const RankTile* tiles;  // they cover every query, in order
  int64_t tile_count;
  const uint32_t* first_atomic;  // each query's place in `atomic_sums`
  double weight_scale;           // makes the mean of the queries' weights 1
  float* discounts;              // NDCG's, by rank
  float* max_gains;              // by query
  int64_t* ideals;               // by query: the metric's divisor, in fixed point
  const uint32_t* by_label;      // the rows by descending label; kept only for draws
  LabelRun* label_runs;          // for draws: one for each entry of `by_label`

  // ---- Of this round ----
  const float* scores;    // by row
  const uint32_t* order;  // the row at each rank of each query
  uint32_t* ranks;        // for draws: each row's rank
  uint64_t* hits;         // for MAP: prefix sums over `order`; see LabelledQuery::hit_shift
  RandomSource random;
  PositionBias bias;
  GradSum* atomic_sums;  // the sums of each query's atomic_ranks; zero at first
  int64_t* abs_lambdas;  // by query: the sum of |lambda| over its pairs; zero at first
  float* factors;        // by query: what turns its sums into gradients
  Gradient* out;         // by row
};

// The passes, in the order in which they run. passes.h describes each.
enum class LambdaMartPass : uint8_t {
  kDiscounts,
  kLabelStats,
  kHeadroom,
  kMarkHits,
  kInvertOrder,
  kDrawPairs,
  kFactors,
  kFinish,
  kUpdateBias,
};

}  // namespace isoboost
