// A growing model's packed trees on one device.
//
// Packing a tree costs as much as walking some hundred rows down it, so a model that is predicted
// after each round must not be packed afresh each time. New trees become a piece of their own, and
// neighbouring pieces of like size are merged. Each tree is then packed about log2(trees) times.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "predict/packed_forest.h"

namespace isoboost {

// Consecutive trees of a packed forest, which this keeps alive.
struct ForestPart {
  std::shared_ptr<const PackedForest> owner;
  ForestView view;
};

// Every call takes all of the model's trees, of which those seen before must be unchanged.
class ForestPieces {
 public:
  // The trees from `first` to below `end`, in order, for a walk of so many rows.
  std::vector<ForestPart> parts(Memory& memory, std::span<const Tree> trees, int32_t first,
                                int32_t end, int64_t rows);
  // The same trees as one part.
  ForestPart joined(Memory& memory, std::span<const Tree> trees, int32_t first, int32_t end);
  // All the trees as one forest.
  std::shared_ptr<const PackedForest> whole(Memory& memory, std::span<const Tree> trees);

 private:
  struct Piece {
    int32_t first;
    int32_t end;
    std::shared_ptr<const PackedForest> forest;
  };

  void add_new_trees(Memory& memory, std::span<const Tree> trees);
  // Replaces the pieces from number `kept` on by one that reaches the last tree.
  void repack(Memory& memory, std::span<const Tree> trees, size_t kept);
  std::vector<ForestPart> cut(int32_t first, int32_t end) const;

  std::vector<Piece> pieces_;  // each is over twice the size of the next
  int64_t rows_across_ = 0;    // that have walked several pieces since the model last grew
};

}  // namespace isoboost
