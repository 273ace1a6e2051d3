// Trains on several devices of one process, with a thread and a shard of each matrix for each.
#pragma once

#include "booster/matrix_cache.h"
#include "booster/placement.h"
#include "booster/trainer.h"
#include "collective/thread_shards.h"

namespace isoboost {

class MultiDeviceTrainer final : public Trainer {
 public:
  // `threads` is the number for each shard.
  MultiDeviceTrainer(const Backends& backends, int threads);

  void predict(const Model& model, const MatrixPtr& matrix, Link link,
               const ArrayView& out) override;

 private:
  // Both lists are by rank. Each thread slices its own matrix, on first use.
  struct ShardedMatrix {
    std::vector<RowChoice> rows;
    std::vector<MatrixPtr> matrices;
  };

  void run_on_shards(const MatrixPtr& matrix, const ShardWork& work) override;
  const Dataset* first_dataset(const Matrix& matrix) override;

  ThreadShards threads_;
  MatrixCache<ShardedMatrix> sharded_;
};

}  // namespace isoboost
