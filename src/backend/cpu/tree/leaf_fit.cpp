#include <vector>

#include "backend/cpu/cpu_backend.h"
#include "backend/cpu/magnitudes.h"

namespace isoboost::cpu {
namespace {

VECTORISED void sum_rows(LeafFit fit, int32_t output, int64_t begin, int64_t end, GradSum* sums) {
  const TreeScale scale = fit.scales[output];
  for (int64_t row = begin; row < end; ++row) {
    sums[fit.leaves[row]] += quantise_wide(fit.gradients.at(row, output), scale);
  }
}

// Other threads have other rows of the same output, so this one sums apart first.
void sum_some_rows(const LeafFit& fit, int32_t output, int64_t begin, int64_t end) {
  std::vector<GradSum> own(fit.nodes);
  WIDEST(sum_rows)(fit, output, begin, end, own.data());
  GradSum* sums = fit.sums + int64_t{output} * fit.nodes;
  for (int32_t node = 0; node < fit.nodes; ++node) atomic_add(sums + node, own[node]);
}

}  // namespace

void CpuBackend::run_leaf_pass(LeafPass pass, const LeafFit& fit) {
  const int64_t rows = fit.gradients.rows, outputs = fit.gradients.columns;
  if (pass != LeafPass::kCountMagnitudes) {
    parallel_for(threads_, outputs, [&](int64_t output, int /*thread*/) {
      if (pass == LeafPass::kSumRows) return fit.choose(static_cast<int32_t>(output));
      for (int32_t node = 0; node < fit.nodes; ++node) fit.shrink(output * fit.nodes + node);
    });
  }
  // An output's rows are divided only if there are threads to spare.
  const int64_t parts = std::clamp<int64_t>(rows / (kRowGrain + 4 * int64_t{fit.nodes}), 1,
                                            math::ceil_div<int64_t>(threads_, outputs));
  parallel_for(threads_, outputs * parts, [&](int64_t task, int /*thread*/) {
    const auto output = static_cast<int32_t>(task / parts);
    const int64_t begin = rows * (task % parts) / parts, end = rows * (task % parts + 1) / parts;
    if (pass == LeafPass::kCountMagnitudes) {
      GradientMagnitudes& own = fit.magnitudes[output];
      add_magnitudes<2>(reinterpret_cast<const float*>(fit.gradients.data + output * rows + begin),
                        2 * (end - begin), {&own.g, &own.h});
    } else if (pass == LeafPass::kAddToMargins) {
      for (int64_t row = begin; row < end; ++row) fit.add(output, row);
    } else if (parts == 1) {
      WIDEST(sum_rows)(fit, output, begin, end, fit.sums + int64_t{output} * fit.nodes);
    } else {
      sum_some_rows(fit, output, begin, end);
    }
  });
}

}  // namespace isoboost::cpu
