// The digits that a table's float32 copy has lost, for the columns where they may matter.
#pragma once

#include <map>

#include "collective/collective.h"
#include "data/input.h"
#include "data/row_choice.h"

namespace isoboost {

// A column's present values, in the order of rows. They stay on the host.
using ExactColumn = std::vector<ExactEntry>;

struct ExactColumns {
  std::map<int32_t, ExactColumn> kept;
  std::vector<Rounding> roundings;  // of each column; empty if no value was changed

  Rounding rounding(int32_t column) const {
    return roundings.empty() ? Rounding{} : roundings[column];
  }
  // Whether the column's exact values can no longer be told.
  bool is_lost(int32_t column) const { return rounding(column).changed && !kept.contains(column); }
  // Adds an empty entry to `kept` for each column that is changed or wanted, unless it is wide.
  void make_room(std::span<const int32_t> wanted);
  // The column as it is kept or, failing that, as `rows` has it.
  ExactColumn values(Backend& backend, const RowSource& rows, int32_t column) const;
  ExactColumns slice(const RowChoice& rows) const;
};

// Keeps the columns that make_room chooses. A sparse table's indices must have been checked.
ExactColumns survey_exact_columns(const Table& table, std::span<const int32_t> wanted, int threads);

// Keeps just these columns, however wide.
ExactColumns read_exact_columns(const Table& table, std::span<const int32_t> wanted, int threads);

// Those of all shards' rows together.
std::vector<Rounding> join_roundings(Collective& shards, const std::vector<Rounding>& own);

}  // namespace isoboost
