#include "predict/sharded_prediction.h"

#include "collective/thread_shards.h"
#include "data/ranks.h"
#include "data/sparse.h"
#include "matrix/row_shards.h"

namespace isoboost {
namespace {

// Calls work(job, rows) for each job, all at once.
template <class Work>
void for_each_job(const PredictionJobs& jobs, int64_t rows, Work work) {
  std::vector<std::shared_ptr<Backend>> backends(jobs.size());
  std::ranges::transform(jobs, backends.begin(), &PredictionJob::backend);
  ThreadShards threads(std::move(backends));
  const std::vector<RowChoice> shards = shard_rows(rows, {}, threads.size());
  threads.run([&](int rank) {
    if (shards[rank].size() > 0) work(jobs[rank], shards[rank]);
  });
}

}  // namespace

void run_prediction(const PredictionJobs& jobs, const Matrix& matrix, const ArrayView& out) {
  if (jobs.size() == 1) return run_prediction(jobs[0], matrix, out);
  for_each_job(jobs, matrix.rows(), [&](const PredictionJob& job, const RowChoice& rows) {
    run_prediction(job, *matrix.slice(rows), slice_shard(out, rows).view);
  });
}

void run_prediction(const PredictionJobs& jobs, const Table& table, const ArrayView* base_margin,
                    const ArrayView& out) {
  if (jobs.size() == 1) return run_prediction(jobs[0], table, base_margin, out);
  if (table.sparse) {
    const int threads = jobs[0].threads * static_cast<int>(jobs.size());
    Matrix matrix(std::make_shared<Features>(copy_rows(table, threads)), table.schema, threads);
    matrix.features()->set_exact(
        read_exact_columns(table, ranked_columns(jobs[0].alignment), threads));
    matrix.set_field(Field::kBaseMargin, base_margin);
    return run_prediction(jobs, matrix, out);
  }
  // base_margin may be flat or transposed, so it is made row-major before it is divided.
  const Buffer<float> margins =
      base_margin ? read_field(Field::kBaseMargin, *base_margin, table.rows, 1) : Buffer<float>();
  const ArrayView all_margins =
      dense_array(margins.data(), ISO_FLOAT32, table.rows, std::ssize(margins) / table.rows,
                  margins.empty() ? Device::cpu() : margins.memory().device());
  for_each_job(jobs, table.rows, [&](const PredictionJob& job, const RowChoice& rows) {
    Table own = table;
    own.rows = rows.size();
    for (ArrayView& block : own.blocks) block = slice_shard(block, rows).view;
    const ArrayView own_margins = slice_shard(all_margins, rows).view;
    run_prediction(job, own, base_margin ? &own_margins : nullptr, slice_shard(out, rows).view);
  });
}

}  // namespace isoboost
