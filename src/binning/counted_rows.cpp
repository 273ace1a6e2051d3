#include "binning/counted_rows.h"

#include "data/chosen_rows.h"

namespace isoboost {

CountedRows::CountedRows(Backend& backend, const RowSource& all, const float* weights)
    : all_(all), weights_(weights) {
  const int64_t size = all.floats.rows;
  constexpr ValueRule kPositive = {.low = 0x1p-149f};
  if (!weights || size == 0 || backend.find_invalid(weights, size, kPositive) == size) return;
  leaves_some_out_ = true;
  std::vector<float> positive = download(backend, weights, size);
  std::vector<uint32_t> kept;
  for (uint32_t row = 0; row < size; ++row) {
    if (positive[row] > 0) kept.push_back(row);
  }
  std::erase(positive, 0.0f);
  copied_weights_ = upload(backend, positive);
  if (kept.empty()) {
    copy_.view = row_major(nullptr, 0, all.floats.columns);
  } else {
    copy_ = chosen_rows(backend, all, RowChoice(std::move(kept)));
  }
}

}  // namespace isoboost
