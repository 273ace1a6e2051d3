#include "kernels/objective/gradients.h"
#include "backend/cpu/cpu_backend.h"

namespace isoboost::cpu {
namespace {

// The loops are written out with and without weights, since a test inside would not vectorise.
template <Loss kLoss>
VECTORISED void gradients_of(LossSpec loss, ScoredRows scored, int64_t begin, int64_t end,
                             Gradient* __restrict out) {
  if (scored.weights) {
    for (int64_t row = begin; row < end; ++row) {
      write_gradients<kLoss>(loss, scored, row, scored.weights[row], out);
    }
  } else {
    for (int64_t row = begin; row < end; ++row) {
      write_gradients<kLoss>(loss, scored, row, 1, out);
    }
  }
}

// A loss that costs more for each row is worth sharing among threads on fewer rows.
int64_t gradient_grain(Loss loss, int32_t outputs) {
  const bool cheap = loss == Loss::kSquared || loss == Loss::kLogistic || loss == Loss::kSoftmax;
  return std::max<int64_t>(64, (cheap ? kRowGrain : kRowGrain / 4) / outputs);
}

}  // namespace

void CpuBackend::compute_gradients(const LossSpec& loss, const ScoredRows& scored, Gradient* out) {
  const int64_t grain = gradient_grain(loss.kind, scored.outputs);
  visit_loss(loss.kind, [&](auto kind) {
    parallel_ranges(threads_, scored.rows, grain, [&](int64_t begin, int64_t end, int /*thread*/) {
      WIDEST(gradients_of<decltype(kind)::value>)(loss, scored, begin, end, out);
    });
  });
}

}  // namespace isoboost::cpu
