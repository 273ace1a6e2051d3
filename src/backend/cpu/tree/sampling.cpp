#include "backend/cpu/cpu_backend.h"
#include "math/atomic.h"

namespace isoboost::cpu {
namespace {

VECTORISED void sample_quads(RowSample sample, int64_t begin, int64_t end) {
  for (int64_t quad = begin; quad < end; ++quad) sample.sample_quad(quad);
}

VECTORISED void sketch_rows(OutputSketch sketch, int64_t begin, int64_t end) {
  for (int32_t bucket = 0; bucket < sketch.buckets; ++bucket) {
    for (int64_t row = begin; row < end; ++row) sketch.write(bucket, row);
  }
}

}  // namespace

void CpuBackend::count_mvs_scores(const GradientColumns& gradients, MvsBucket* buckets) {
  parallel_ranges(threads_, gradients.rows, kRowGrain, [&](int64_t begin, int64_t end, int) {
    std::vector<MvsBucket> own(kMvsBuckets);
    for (int64_t row = begin; row < end; ++row) {
      const MvsEntry entry = mvs_entry(mvs_score(gradients, row));
      own[entry.bucket].fraction_sum += entry.fraction;
      ++own[entry.bucket].count;
    }
    for (int i = 0; i < kMvsBuckets; ++i) atomic_add(buckets + i, own[i]);
  });
}

void CpuBackend::sample_rows(const RowSample& sample) {
  parallel_ranges(threads_, sample.quads(), kRowGrain / 4, [&](int64_t begin, int64_t end, int) {
    WIDEST(sample_quads)(sample, begin, end);
  });
}

void CpuBackend::sketch_gradients(const OutputSketch& sketch) {
  for (int32_t output = 0; output < sketch.from.columns; ++output) sketch.shuffle(output);
  parallel_ranges(threads_, sketch.from.rows, rows_per_task(sketch.from.columns),
                  [&](int64_t begin, int64_t end, int) {
                    WIDEST(sketch_rows)(sketch, begin, end);
                  });
}

}  // namespace isoboost::cpu
