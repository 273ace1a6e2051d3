#include "binning/columns.h"

namespace isoboost {

Columns::Columns(Backend& backend, const RowSource& values) : backend_(backend), values_(values) {
  if (values.is_sparse()) profiles_ = backend.profile_columns(values.sparse);
}

std::vector<uint32_t> Columns::flags() const {
  if (!values_.is_sparse()) return backend_.column_flags(values_.floats);
  std::vector<uint32_t> flags;
  flags.reserve(profiles_.size());
  for (const ColumnProfile& column : profiles_) {
    flags.push_back((column.count < values_.sparse.rows) * kHasMissing |
                    column.has_zero * kHasZero);
  }
  return flags;
}

// Most sparse columns are empty or indicators, which their profiles describe without a sort.
std::vector<ColumnSummary> Columns::summarise(CutWeights weights,
                                              std::span<const ColumnRequest> requests) const {
  if (values_.floats.rows == 0) return std::vector<ColumnSummary>(requests.size());
  if (!values_.is_sparse()) return backend_.summarise_columns(values_.floats, weights, requests);
  std::vector<ColumnSummary> summaries(requests.size());
  std::vector<size_t> places;
  std::vector<ColumnRequest> to_sort;
  std::vector<uint32_t> counts;
  for (size_t i = 0; i < requests.size(); ++i) {
    const ColumnRequest& request = requests[i];
    const ColumnProfile& column = profiles_[request.column];
    if (column.count == 0) continue;
    if (column.lowest() == column.highest() && request.excluded_count == 0) {
      summaries[i].distinct = {math::from_ordered_key(request.key(column.lowest()))};
      continue;
    }
    places.push_back(i);
    to_sort.push_back(request);
    counts.push_back(column.count);
  }
  if (to_sort.empty()) return summaries;
  auto sorted = backend_.summarise_entries(values_.sparse, weights, to_sort, counts);
  for (size_t i = 0; i < places.size(); ++i) summaries[places[i]] = std::move(sorted[i]);
  return summaries;
}

}  // namespace isoboost
