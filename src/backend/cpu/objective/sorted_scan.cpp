#include "backend/cpu/cpu_backend.h"
#include "kernels/objective/ordered.h"

namespace isoboost::cpu {

void CpuBackend::run_ordered_pass(OrderedPass pass, const OrderedJob& job) {
  parallel_ranges(threads_, job.scored.rows, kRowGrain / 2,
                  [&](int64_t begin, int64_t end, int /*thread*/) {
                    for (int64_t i = begin; i < end; ++i) run_ordered_item(pass, job, i);
                  });
}

}  // namespace isoboost::cpu
