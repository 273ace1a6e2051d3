// Each local row's number among the rows of all shards. Random draws are keyed by these numbers, so
// they do not depend on how the rows are sharded.
#pragma once

#include "base/memory.h"
#include "math/basics.h"

namespace isoboost {

struct RowNumbers {
  int64_t first = 0;
  const int64_t* listed = nullptr;  // one for each row, where they are not consecutive

  HOST_DEVICE int64_t operator[](int64_t row) const { return listed ? listed[row] : first + row; }

  // Returns a row's number to the host. `memory` is the memory that holds `listed`.
  int64_t read(Memory& memory, int64_t row) const {
    return listed ? download(memory, listed + row, 1)[0] : first + row;
  }
};

}  // namespace isoboost
