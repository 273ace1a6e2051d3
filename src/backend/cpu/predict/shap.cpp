#include "backend/cpu/cpu_backend.h"
#include "kernels/predict/tree_shap.h"

namespace isoboost::cpu {
namespace {

// GCC keeps a vector in memory if no register is so wide, which takes several times as long.
using Floats16 = float __attribute__((vector_size(64)));
using Floats8 = float __attribute__((vector_size(32)));
using Floats4 = float __attribute__((vector_size(16)));

// A thread's working memory.
template <class Lanes>
struct Workspace {
  Buffer<double> sums;
  Buffer<Lanes> lanes;  // the values, then the frames
};

// Explains one output of the job's rows from `row` on, one for each lane.
template <class Lanes>
VECTORISED void explain_block(ShapJob job, int64_t row, int32_t output,
                              const Workspace<Lanes>& workspace) {
  std::fill_n(workspace.sums.data(), workspace.sums.size(), 0.0);
  const ShapSpan<Lanes> values = {workspace.lanes.data()};
  const ShapRoom<Lanes> room = {
      {workspace.sums.data(), job.ceilings[output]}, values, values.from(job.shap.columns)};
  for (int32_t column = 0; column < job.shap.columns; ++column) room.read_column(job, row, column);
  for (int32_t t = 0; t < job.forest.tree_count; ++t) {
    if (!job.forest.trees[t].adds_to(output)) continue;
    for (int64_t other = 0; other < shap_backgrounds(job); ++other) {
      if (is_interrupted()) return;
      explain_tree(job, output, t, other, room);
    }
  }
  for (int i = 0; i < kLaneCount<Lanes> && row + i < job.first + job.count; ++i) {
    write_bias(job, row + i, output);
    const Explanation out = explanation_of(job, row + i, output);
    for (int32_t a = 0; a < job.shap.columns; ++a) write_column(job, room.sums, i, a, out);
  }
}

template <class Lanes>
void explain_in_lanes(Memory& memory, int threads, const ShapJob& job) {
  constexpr int64_t kRows = kLaneCount<Lanes>;
  std::vector<Workspace<Lanes>> workspaces(threads);
  const int64_t tasks = math::ceil_div(job.count, kRows) * job.outputs;
  parallel_for(threads, tasks, [&](int64_t task, int thread) {
    const int64_t first = job.first + task / job.outputs * kRows;
    const auto output = static_cast<int32_t>(task % job.outputs);
    if (job.approximate) {
      const int64_t end = std::min(first + kRows, job.first + job.count);
      for (int64_t row = first; row < end; ++row) approximate_row(job, row, output);
      return;
    }
    Workspace<Lanes>& workspace = workspaces[thread];
    if (workspace.sums.empty()) {
      workspace = {{memory, size_t(shap_sums_size(job) * kRows)},
                   {memory, size_t(job.shap.columns + shap_path_size(job))}};
    }
    WIDEST(explain_block<Lanes>)(job, first, output, workspace);
  });
}

}  // namespace

void CpuBackend::explain(const ShapJob& job) {
#ifdef HAS_AVX512_CLONES
  if (__builtin_cpu_supports("x86-64-v4")) return explain_in_lanes<Floats16>(*this, threads_, job);
#endif
#ifdef HAS_AVX2_CLONES
  if (__builtin_cpu_supports("x86-64-v3")) return explain_in_lanes<Floats8>(*this, threads_, job);
#endif
  explain_in_lanes<Floats4>(*this, threads_, job);
}

}  // namespace isoboost::cpu
