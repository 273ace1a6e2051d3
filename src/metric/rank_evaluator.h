// Sums metrics over rows in order of score, and chooses how much to select and sort for them.
#pragma once

#include <optional>

#include "backend/backend.h"
#include "data/queries.h"

namespace isoboost {

// Holds a frame of the scratch while it lives: at most 20 bytes a row.
class RankEvaluator {
 public:
  // No sum may have a cut-off beyond `depth`. Without carried labels, sums need row weights.
  RankEvaluator(Backend& backend, Scratch& scratch, RankInput input, uint32_t rows, uint32_t depth);

  // kConcordantPairs rearranges the ranking, so it must come last.
  void sum(const RankSum& wanted, QuerySum* out);

 private:
  void select_top_k(uint32_t depth);
  void sort();
  void add_terms(const RankSum& wanted, QuerySum* out);
  void add_concordant_pairs(RankSum wanted, QuerySum* out);

  Backend& backend_;
  Scratch& scratch_;
  Scratch::Frame frame_;
  RankInput input_;
  Queries candidates_;
  RankedRows rows_ = {};  // without a ranking, if each sum is to find its own top ranks
  uint64_t* gains_ = nullptr;
  uint64_t* weights_ = nullptr;
  std::optional<GainRule> totalled_;  // what gains_ holds
};

}  // namespace isoboost
