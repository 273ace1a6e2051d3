// Divides the rows of a matrix or of a caller's array among the devices of one process.
#pragma once

#include "data/row_choice.h"
#include "matrix/matrix.h"

namespace isoboost {

// Even shards, as far as whole queries allow. Their rows are in the order of their queries.
std::vector<RowChoice> shard_rows(int64_t rows, const QueriesView& queries, int shards);

// The chosen rows as a matrix that remembers their numbers, which key random draws.
std::shared_ptr<const Matrix> slice_shard(const Matrix& matrix, const RowChoice& rows);

// Some rows of a caller's array, with the memory behind them if they had to be gathered.
struct ArrayShard {
  ArrayView view;
  Buffer<float> owner;
};

ArrayShard slice_shard(const ArrayView& array, const RowChoice& rows);

}  // namespace isoboost
