#include "data/chosen_rows.h"

#include "base/error.h"
#include "base/limits.h"
#include "data/sparse.h"

namespace isoboost {
namespace {

Floats chosen_dense_rows(Backend& backend, FloatView all, const RowChoice& rows) {
  const bool by_column = all.row_stride == 1 && all.column_stride == all.rows;
  Buffer<float> packed;
  if (!by_column && (all.column_stride != 1 || all.row_stride != all.columns)) {
    packed = Buffer<float>(backend, all.rows * all.columns);
    constexpr int64_t kBytes = sizeof(float);
    backend.to_float({all.data, ISO_FLOAT32, backend.device(), all.rows, all.columns,
                      all.row_stride * kBytes, all.column_stride * kBytes},
                     math::nan(), {packed.data(), all.columns, 1});
    all.data = packed.data();
  }
  Buffer<float> values(backend, rows.size() * all.columns);
  rows.gather(backend, {.from = all.data,
                        .from_rows = all.rows,
                        .layers = by_column ? all.columns : 1,
                        .width = by_column ? 1 : all.columns,
                        .to = values.data()});
  const FloatView view = {values.data(),
                          rows.size(),
                          all.columns,
                          by_column ? 1 : all.columns,
                          by_column ? rows.size() : 1,
                          all.missing};
  return {view, std::move(values)};
}

}  // namespace

ChosenEntries::ChosenEntries(Backend& backend, const RowSource& all, const RowChoice& rows)
    : backend_(backend), from_starts_(all.starts()), rows_(rows.spelt_out()) {
  const std::vector<uint32_t> old = download(backend, from_starts_, all.floats.rows + 1);
  for (const uint32_t row : rows_) {
    sums_.push_back(sums_.back() + (old[row + 1] - old[row]));
    if (sums_.back() <= kMaxRows) continue;
    throw InvalidArgument("rindex chooses more than ", kMaxRows, " entries, which is the limit");
  }
}

void ChosenEntries::gather(const void* from, void* to) const {
  const Buffer<uint32_t> chosen = upload(backend_, rows_), to_starts = starts();
  backend_.gather_entries(
      {chosen.data(), std::ssize(rows_), from_starts_, to_starts.data(), from, to});
  backend_.wait();
}

Floats chosen_rows(Backend& backend, const RowSource& all, const RowChoice& rows) {
  if (!all.is_sparse()) return chosen_dense_rows(backend, all.floats, rows);
  const ChosenEntries entries(backend, all, rows);
  SparseArrays part = {entries.starts(), {backend, entries.size()}, {backend, entries.size()}};
  entries.gather(all.sparse.indices, part.indices.data());
  entries.gather(all.sparse.values, part.values.data());
  return as_floats(std::move(part), rows.size(), all.floats.columns);
}

}  // namespace isoboost
