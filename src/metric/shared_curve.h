// One curve through the rows of several shards, exact and with about an equal share on each.
//
// The shards agree on scores that cut the ranking into even ranges, and each takes the rows of one
// range. Rows that tie with a cut stay where they are, since a tie counts only by its total
// weights. So no tie is divided, and none, however large, is brought together.
#pragma once

#include "metric/ranked_labels.h"

namespace isoboost {

class SharedCurve {
 public:
  // The labels must not be grouped, and no score may be NaN.
  SharedCurve(const RankedLabels& labels, const float* scores, const GainRule& rule,
              Scratch& scratch);

  // The sum of kRocStep or kPrStep over all shards.
  QuerySum sum(RankTerm term);

 private:
  void exchange_rows(const RankedLabels& labels, const float* scores);

  Backend& backend_;
  Collective& shards_;
  Scratch& scratch_;
  GainRule rule_;
  // Over all shards: the first range, the tie at its cut, the second range, and so on.
  std::vector<CurveWeights> parts_;
  // The rows of this shard's range.
  Buffer<float> scores_;
  Buffer<float> labels_;
  Buffer<float> weights_;
  Queries query_;
  std::optional<RankEvaluator> evaluator_;  // unless there are none
};

}  // namespace isoboost
