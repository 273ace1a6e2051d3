// LambdaMART's gradients for one data set on one back end.
#pragma once

#include "backend/backend.h"
#include "collective/collective.h"
#include "data/queries.h"
#include "kernels/objective/lambdamart/job.h"

namespace isoboost {

class LambdaMartPlan {
 public:
  // Works out what depends only on the labels, which must be valid for the settings and outlive the
  // plan. Some shard must have a query.
  LambdaMartPlan(Backend& backend, const LambdaMartSettings& settings, Queries queries,
                 const float* labels, Scratch& scratch, Collective& shards = one_shard(),
                 RowNumbers numbers = {});

  const LambdaMartSettings& settings() const { return job_.settings; }

  // `biases` holds those of clicks, then those of skips. With debiasing it is fitted to the data,
  // moved to the back end and updated; it may start empty.
  void compute_gradients(Backend& backend, const float* scores, RandomSource random,
                         Buffer<float>& biases, Scratch& scratch, Gradient* out) const;

 private:
  void lay_out(Backend& backend);
  void find_label_stats(Backend& backend, Scratch& scratch);
  PositionBias open_biases(Backend& backend, Buffer<float>& biases, Scratch& scratch) const;
  void add_pairs(Backend& backend, LambdaMartJob& job, Scratch& scratch) const;

  Collective* shards_;
  Queries queries_;
  LambdaMartJob job_ = {};  // the part that is fixed for the data set
  uint32_t rows_ = 0;
  uint32_t longest_ = 0;  // of all shards
  uint32_t atomic_ranks_ = 0;
  Buffer<RankTile> tiles_;
  Buffer<uint32_t> first_atomic_;
  Buffer<float> discounts_;
  Buffer<float> max_gains_;
  Buffer<int64_t> ideals_;
  Buffer<uint32_t> by_label_;
  Buffer<LabelRun> label_runs_;
};

}  // namespace isoboost
