#include "booster/multi_device_trainer.h"

#include <algorithm>

#include "matrix/row_shards.h"

namespace isoboost {

MultiDeviceTrainer::MultiDeviceTrainer(const Backends& backends, int threads) : threads_(backends) {
  for (int rank = 0; rank < threads_.size(); ++rank) {
    workspaces_.push_back(
        std::make_unique<Workspace>(backends[rank], threads_.collective(rank), threads));
  }
}

void MultiDeviceTrainer::run_on_shards(const MatrixPtr& matrix, const ShardWork& work) {
  ShardedMatrix* sharded = sharded_.find(*matrix);
  if (!sharded) {
    const int count = threads_.size();
    sharded =
        &sharded_.add(matrix, {shard_rows(matrix->rows(), matrix->queries().host_view(), count),
                               std::vector<MatrixPtr>(count)});
  }
  threads_.run([&](int rank) {
    MatrixPtr& own = sharded->matrices[rank];
    if (!own) own = slice_shard(*matrix, sharded->rows[rank]);
    work({rank, *workspaces_[rank], own, sharded->rows[rank]});
  });
}

const Dataset* MultiDeviceTrainer::first_dataset(const Matrix& matrix) {
  const ShardedMatrix* sharded = sharded_.find(matrix);
  return sharded && sharded->matrices[0] ? workspaces_[0]->find(*sharded->matrices[0]) : nullptr;
}

void MultiDeviceTrainer::predict(const Model& model, const MatrixPtr& matrix, Link link,
                                 const ArrayView& out) {
  if (matrix->queries().in_row_order()) {
    return for_each_shard(matrix, [&](const Shard& shard) {
      if (shard.rows.size() > 0)
        predict_shard(shard, model, link, slice_shard(out, shard.rows).view);
    });
  }
  // A shard's rows lie apart in the matrix, so they are put back in order on the host.
  const int64_t width = out.columns;
  std::vector<float> whole(out.rows * width);
  for_each_shard(matrix, [&](const Shard& shard) {
    const int64_t count = shard.rows.size();
    if (count == 0) return;
    std::vector<float> own(count * width);
    predict_shard(shard, model, link,
                  dense_array(own.data(), ISO_FLOAT32, count, width, Device::cpu()));
    for (int64_t i = 0; i < count; ++i) {
      std::copy_n(own.data() + i * width, width, whole.data() + shard.rows[i] * width);
    }
  });
  const auto carrier = open_backend(out.device, 1);
  carrier->follow_stream(out.stream);
  carrier->transfer(const_cast<void*>(out.data), whole.data(), whole.size() * sizeof(float));
}

}  // namespace isoboost
