#include <utility>

#include "backend/cpu/cpu_backend.h"

namespace isoboost::cpu {
namespace {

// Most columns are settled by their first rows, or hold small whole numbers throughout.
template <class T>
VECTORISED Rounding rounding_of_run(const T* values, int64_t step, int64_t size, float missing) {
  constexpr int64_t kFirstRows = 16;
  Rounding found = {};
  for (int64_t i = 0; i < size && !found.is_wide(); ++i) {
    if (i == kFirstRows && !found.changed) {
      int changed = 0;
      for (int64_t j = i; j < size; ++j) {
        const T value = values[j * step];
        if constexpr (std::is_integral_v<T>) {
          changed |= std::cmp_less(value, -(1 << 24)) | std::cmp_greater(value, 1 << 24);
        } else {
          changed |= math::abs(value - static_cast<float>(value)) > 0;
        }
      }
      if (!changed) break;
    }
    found.join(Rounding::of(exact_value(values[i * step]), missing));
  }
  return found;
}

}  // namespace

std::vector<Rounding> CpuBackend::find_rounding(const ArrayView& source, float missing) {
  std::vector<Rounding> all(source.columns);
  std::mutex mutex;
  visit_element_type(source.type, [&]<class T>(T /*element*/) {
    if constexpr (kExceedsFloat<T>) {
      const auto scan = [&](int64_t begin, int64_t end, int /*thread*/) {
        std::unique_lock lock(mutex);
        std::vector<Rounding> own = all;
        lock.unlock();
        for (int64_t column = 0; column < source.columns; ++column) {
          if (own[column].is_wide()) continue;
          const auto* first = static_cast<const char*>(source.data) + begin * source.row_stride +
                              column * source.column_stride;
          own[column] = WIDEST(rounding_of_run<T>)(reinterpret_cast<const T*>(first),
                                                   source.row_stride / int64_t{sizeof(T)},
                                                   end - begin, missing);
        }
        lock.lock();
        for (int64_t column = 0; column < source.columns; ++column) all[column].join(own[column]);
      };
      parallel_ranges(threads_, source.rows, std::max<int64_t>(rows_per_task(source.columns), 256),
                      scan);
    }
  });
  return all;
}

void CpuBackend::read_exact(const ArrayView& column, ExactEntry* out) {
  visit_element_type(column.type, [&]<class T>(T /*element*/) {
    parallel_ranges(threads_, column.rows, kRowGrain,
                    [&](int64_t begin, int64_t end, int /*thread*/) {
                      for (int64_t row = begin; row < end; ++row) {
                        out[row] = ExactEntry::of(exact_value(column.at<T>(row, 0)), row);
                      }
                    });
  });
}

}  // namespace isoboost::cpu
