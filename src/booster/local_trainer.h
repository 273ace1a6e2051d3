// Trains on one device. With a collective of several processes, a matrix is this one's shard.
#pragma once

#include "booster/trainer.h"

namespace isoboost {

class LocalTrainer final : public Trainer {
 public:
  // The collective must outlive the trainer.
  LocalTrainer(std::shared_ptr<Backend> backend, Collective& collective, int threads) {
    workspaces_.push_back(std::make_unique<Workspace>(std::move(backend), collective, threads));
  }

  void predict(const Model& model, const MatrixPtr& matrix, Link link,
               const ArrayView& out) override {
    for_each_shard(matrix, [&](const Shard& shard) { predict_shard(shard, model, link, out); });
  }

 private:
  void run_on_shards(const MatrixPtr& matrix, const ShardWork& work) override {
    work({0, *workspaces_[0], matrix, RowChoice(0, matrix->rows())});
  }

  const Dataset* first_dataset(const Matrix& matrix) override {
    return workspaces_[0]->find(matrix);
  }
};

}  // namespace isoboost
