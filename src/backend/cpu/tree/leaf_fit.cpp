#include "backend/cpu/cpu_backend.h"
#include "backend/cpu/magnitudes.h"

namespace isoboost::cpu {
namespace {

VECTORISED void sum_rows(LeafFit fit, int32_t output) {
  const TreeScale scale = fit.scales[output];
  GradSum* sums = fit.sums + int64_t{output} * fit.nodes;
  for (int64_t row = 0; row < fit.gradients.rows; ++row) {
    sums[fit.leaves[row]] += quantise_wide(fit.gradients.at(row, output), scale);
  }
}

}  // namespace

void CpuBackend::run_leaf_pass(LeafPass pass, const LeafFit& fit) {
  const int64_t rows = fit.gradients.rows;
  parallel_for(threads_, fit.gradients.columns, [&](int64_t task, int /*thread*/) {
    const auto output = static_cast<int32_t>(task);
    if (pass == LeafPass::kCountMagnitudes) {
      GradientMagnitudes& own = fit.magnitudes[output];
      add_magnitudes<2>(reinterpret_cast<const float*>(fit.gradients.data + output * rows),
                        2 * rows, {&own.g, &own.h});
    } else if (pass == LeafPass::kSumRows) {
      fit.choose(output);
      sum_rows(fit, output);
    } else {
      for (int32_t node = 0; node < fit.nodes; ++node) fit.shrink(task * fit.nodes + node);
      for (int64_t row = 0; row < rows; ++row) fit.add(output, row);
    }
  });
}

}  // namespace isoboost::cpu
