// The compact form of packed trees, which kernels/predict/compact_walk.h walks.
#pragma once

#include <span>
#include <vector>

#include "kernels/predict/forest_walk.h"

namespace isoboost {

// The arrays that a ForestView has for it.
struct CompactForest {
  std::vector<CompactNode> nodes;
  std::vector<uint32_t> sets;
  std::vector<KeyColumn> key_columns;
};

// Empty if the number of a node, a key column or a set's bit would not fit its field. Lowers the
// `splits` of the trees whose sets are all dense.
CompactForest make_compact(std::span<PackedTree> trees, std::span<const PackedNode> nodes,
                           std::span<const uint32_t> words);

}  // namespace isoboost
