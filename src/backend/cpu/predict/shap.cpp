#include "backend/cpu/cpu_backend.h"
#include "kernels/predict/tree_shap.h"

namespace isoboost::cpu {
namespace {

using Lanes = float __attribute__((vector_size(64)));

VECTORISED void explain_block(ShapJob job, int64_t row, int32_t output, Lanes* workspace) {
  explain_rows<Lanes>(job, row, output, {workspace, 1}, {workspace + shap_row_size(job), 1},
                      [] { return is_interrupted(); });
}

}  // namespace

void CpuBackend::explain(const ShapJob& job) {
  constexpr int64_t kRows = kLaneCount<Lanes>;
  std::vector<Buffer<Lanes>> workspace(threads_);
  const int64_t tasks = math::ceil_div(job.count, kRows) * job.outputs;
  parallel_for(threads_, tasks, [&](int64_t task, int thread) {
    const int64_t first = job.first + task / job.outputs * kRows;
    const auto output = static_cast<int32_t>(task % job.outputs);
    if (job.approximate) {
      const int64_t end = std::min(first + kRows, job.first + job.count);
      for (int64_t row = first; row < end; ++row) approximate_row(job, row, output);
      return;
    }
    if (workspace[thread].empty())
      workspace[thread] = {*this, size_t(shap_row_size(job) + shap_path_size(job))};
    WIDEST(explain_block)(job, first, output, workspace[thread].data());
  });
}

}  // namespace isoboost::cpu
