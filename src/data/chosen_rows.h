// Copies of some rows of dense or sparse features.
#pragma once

#include "data/input.h"
#include "data/row_choice.h"

namespace isoboost {

// The entries of some sparse rows, of floats or of bins.
class ChosenEntries {
 public:
  ChosenEntries(Backend& backend, const RowSource& all, const RowChoice& rows);

  uint32_t size() const { return sums_.back(); }
  Buffer<uint32_t> starts() const { return upload(backend_, sums_); }
  // Copies 32 bits for each entry. The copy is complete on return.
  void gather(const void* from, void* to) const;

 private:
  Backend& backend_;
  const uint32_t* from_starts_;
  std::vector<uint32_t> rows_;
  std::vector<uint32_t> sums_ = {0};
};

// `all` must be floats. The copy has their form, and is complete on return.
Floats chosen_rows(Backend& backend, const RowSource& all, const RowChoice& rows);

}  // namespace isoboost
