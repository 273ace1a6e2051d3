// One ranking of rows by score, along which any number of metrics are summed.
#pragma once

#include <optional>

#include "backend.h"
#include "data/queries.h"

namespace isoboost {

// A sum for each query.
struct RankSum {
  RankTerm term;
  // For kOrderedPairs, its parameter is the highest bit that any label's code has.
  MassRule rule;
  uint32_t cutoff = kWholeList;
  const uint32_t* top_grades = nullptr;  // as in RankTerms
  OtherRows others = {};

  bool operator==(const RankSum&) const = default;
};

// Holds a frame of the scratch while it lives: at most 20 bytes a row.
class Ranker {
 public:
  // No sum may have a cut-off beyond `depth`. Without carried labels, sums need row weights.
  Ranker(Backend& backend, Scratch& scratch, RankInput input, uint32_t rows, uint32_t depth);

  // kOrderedPairs rearranges the ranking, so it must come last.
  void sum(const RankSum& wanted, bool merge_ties, QuerySum* out);

 private:
  void keep_leaders(RankInput& input, uint32_t depth);
  void add_terms(const RankSum& wanted, bool merge_ties, QuerySum* out);
  void add_ordered_pairs(RankSum wanted, QuerySum* out);

  Backend& backend_;
  Scratch& scratch_;
  Scratch::Frame frame_;
  Queries leaders_;
  RankedRows rows_ = {};
  uint64_t* masses_ = nullptr;
  uint64_t* weights_ = nullptr;
  std::optional<MassRule> totalled_;  // what masses_ holds
};

}  // namespace isoboost
