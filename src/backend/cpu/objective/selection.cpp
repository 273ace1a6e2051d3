#include "kernels/objective/selection.h"
#include "backend/cpu/cpu_backend.h"

namespace isoboost::cpu {

std::vector<int64_t> CpuBackend::count_digits(const DigitCount& count) {
  using Histogram = std::vector<int64_t>;
  const auto of_range = [&](int64_t begin, int64_t end) {
    Histogram histogram(kDigits);
    for (int64_t row = begin; row < end; ++row) {
      if (const uint32_t digit = count.digit(row); digit < kDigits)
        histogram[digit] += count.fixed_weight(row);
    }
    return histogram;
  };
  return parallel_reduce(threads_, count.scored.rows, 4 * kRowGrain, Histogram(kDigits), of_range,
                         [](Histogram total, const Histogram& part) {
                           for (int digit = 0; digit < kDigits; ++digit)
                             total[digit] += part[digit];
                           return total;
                         });
}

}  // namespace isoboost::cpu
