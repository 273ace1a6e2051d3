// Prediction from the compact layout.
#pragma once

#include "backend/backend.h"

namespace isoboost::cpu {

// As Backend::add_leaves, for a forest that has key columns.
void add_compact_leaves(Memory& memory, int threads, const ForestView& forest,
                        const RowSource& rows, float* margins);

}  // namespace isoboost::cpu
