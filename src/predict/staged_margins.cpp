#include "predict/staged_margins.h"

#include <algorithm>

namespace isoboost {

std::shared_ptr<LatestStage> StagedMargins::note(const std::shared_ptr<const Matrix>& matrix,
                                                 bool match_names, int32_t trees) {
  constexpr size_t kMostMatrices = 32;
  Entry newest = {matrix, matrix->version(), match_names, trees, nullptr};
  std::erase_if(entries_, [](const Entry& entry) { return entry.matrix.expired(); });
  const auto known = std::ranges::find_if(
      entries_, [&](const Entry& entry) { return entry.matrix.lock() == matrix; });
  if (known != entries_.end()) {
    if (known->version == newest.version && known->match_names == match_names) {
      newest.latest = known->latest;
      if (!newest.latest && trees > known->trees) newest.latest = std::make_shared<LatestStage>();
    }
    entries_.erase(known);
  }
  if (entries_.size() == kMostMatrices) entries_.erase(entries_.begin());
  return entries_.emplace_back(std::move(newest)).latest;
}

}  // namespace isoboost
