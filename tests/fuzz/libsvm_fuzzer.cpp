// Whatever the LIBSVM reader accepts must be the well-formed rows that its header promises.
#include <cmath>
#include <cstdlib>

#include "base/error.h"
#include "data/libsvm.h"

namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

void check_rows(const isoboost::LibsvmRows& rows, size_t text_size) {
  const size_t count = rows.labels.size();
  require(count <= text_size && rows.values.size() <= text_size);
  require(rows.weights.empty() || rows.weights.size() == count);
  require(rows.qid.empty() || rows.qid.size() == count);
  require(rows.offsets.size() == count + 1 && rows.offsets.front() == 0);
  require(rows.offsets.back() == std::ssize(rows.values));
  require(rows.indices.size() == rows.values.size());
  for (size_t row = 0; row < count; ++row) {
    require(rows.offsets[row] <= rows.offsets[row + 1]);
    int32_t previous = -1;
    for (int64_t i = rows.offsets[row]; i < rows.offsets[row + 1]; ++i) {
      require(previous < rows.indices[i] && rows.indices[i] < rows.columns);
      require(std::isfinite(rows.values[i]));
      previous = rows.indices[i];
    }
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  for (const int32_t mode : {-1, 0, 1}) {
    try {
      check_rows(isoboost::parse_libsvm({reinterpret_cast<const char*>(data), size}, mode), size);
    } catch (const isoboost::InvalidArgument&) {
      continue;  // any other exception is a fault
    }
  }
  return 0;
}
