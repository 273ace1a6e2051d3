#include "kernels/objective/sorted_scan.h"
#include "backend/cpu/cpu_backend.h"

namespace isoboost::cpu {

void CpuBackend::run_scan_pass(ScanPass pass, const SortedScan& job) {
  parallel_ranges(threads_, job.scored.rows, kRowGrain / 2,
                  [&](int64_t begin, int64_t end, int /*thread*/) {
                    for (int64_t i = begin; i < end; ++i) run_scan_item(pass, job, i);
                  });
}

}  // namespace isoboost::cpu
