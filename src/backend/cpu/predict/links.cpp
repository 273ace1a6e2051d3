#include "kernels/objective/links.h"
#include "backend/cpu/cpu_backend.h"

namespace isoboost::cpu {
namespace {

VECTORISED void predictions_of(Link link, ScoredRows scored, int64_t begin, int64_t end,
                               float* __restrict out) {
  const auto each = [&](Link known) {  // to the compiler, so that the loop vectorises
    for (int64_t row = begin; row < end; ++row) out[row] = apply_link(known, scored.margin(row));
  };
  if (scored.outputs == 1) {
    if (link == Link::kIdentity) return each(Link::kIdentity);
    if (link == Link::kSigmoid) return each(Link::kSigmoid);
    if (link == Link::kExp) return each(Link::kExp);
  }
  for (int64_t row = begin; row < end; ++row) write_prediction(link, scored, row, out);
}

}  // namespace

void CpuBackend::write_predictions(Link link, const ScoredRows& scored, float* out) {
  parallel_ranges(threads_, scored.rows, kRowGrain,
                  [&](int64_t begin, int64_t end, int /*thread*/) {
                    WIDEST(predictions_of)(link, scored, begin, end, out);
                  });
}

}  // namespace isoboost::cpu
