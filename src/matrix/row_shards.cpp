#include "matrix/row_shards.h"

#include <algorithm>

namespace isoboost {

std::vector<RowChoice> shard_rows(int64_t rows, const QueriesView& queries, int shards) {
  const auto boundary = [&](int shard) -> int64_t {
    const int64_t even = rows * shard / shards;
    if (queries.count == 0) return even;
    const uint32_t* after = std::lower_bound(queries.starts, queries.starts + queries.count, even);
    return even > 0 && even - after[-1] < *after - even ? after[-1] : *after;
  };
  std::vector<RowChoice> choices(shards);
  for (int shard = 0; shard < shards; ++shard) {
    const int64_t begin = boundary(shard), end = boundary(shard + 1);
    choices[shard] = queries.rows ? RowChoice({queries.rows + begin, queries.rows + end})
                                  : RowChoice(begin, end - begin);
  }
  return choices;
}

std::shared_ptr<const Matrix> slice_shard(const Matrix& matrix, const RowChoice& rows) {
  const std::shared_ptr<Matrix> shard = matrix.slice(rows);
  shard->number_rows(rows.first(), {rows.listed().begin(), rows.listed().end()});
  return shard;
}

ArrayShard slice_shard(const ArrayView& array, const RowChoice& rows) {
  if (rows.listed().empty()) return {rows_of(array, rows.first(), rows.size()), {}};
  const auto backend = open_backend(array.device, 1);
  const Buffer<float> whole = copy_array(array, 1);
  Buffer<float> chosen(*backend, rows.size() * array.columns);
  rows.gather(*backend,
              {.from = whole.data(), .layers = 1, .width = array.columns, .to = chosen.data()});
  return {dense_array(chosen.data(), ISO_FLOAT32, rows.size(), array.columns, array.device),
          std::move(chosen)};
}

}  // namespace isoboost
