#include "predict/forest_pieces.h"

#include <algorithm>

namespace isoboost {

void ForestPieces::repack(Memory& memory, std::span<const Tree> trees, size_t kept) {
  const int32_t first = kept == 0 ? 0 : pieces_[kept - 1].end;
  auto forest = std::make_shared<const PackedForest>(memory, trees.subspan(first));
  pieces_.resize(kept);
  pieces_.push_back({first, static_cast<int32_t>(trees.size()), std::move(forest)});
  rows_across_ = 0;
}

void ForestPieces::add_new_trees(Memory& memory, std::span<const Tree> trees) {
  if (!pieces_.empty() && pieces_.back().end == std::ssize(trees)) return;
  size_t kept = pieces_.size();
  for (; kept > 0; --kept) {
    const Piece& last = pieces_[kept - 1];
    if (last.end - last.first > 2 * (std::ssize(trees) - last.end)) break;
  }
  repack(memory, trees, kept);
}

std::vector<ForestPart> ForestPieces::cut(int32_t first, int32_t end) const {
  std::vector<ForestPart> found;
  for (const Piece& piece : pieces_) {
    const int32_t from = std::max(first, piece.first), to = std::min(end, piece.end);
    if (from >= to) continue;
    found.push_back(
        {piece.forest, piece.forest->view().part(from - piece.first, to - piece.first)});
  }
  return found;
}

std::shared_ptr<const PackedForest> ForestPieces::whole(Memory& memory,
                                                        std::span<const Tree> trees) {
  if (pieces_.empty() || pieces_[0].end != std::ssize(trees)) repack(memory, trees, 0);
  return pieces_[0].forest;
}

ForestPart ForestPieces::joined(Memory& memory, std::span<const Tree> trees, int32_t first,
                                int32_t end) {
  add_new_trees(memory, trees);
  if (std::vector<ForestPart> found = cut(first, end); found.size() == 1) return found[0];
  const auto forest = whole(memory, trees);
  return {forest, forest->view().part(first, end)};
}

std::vector<ForestPart> ForestPieces::parts(Memory& memory, std::span<const Tree> trees,
                                            int32_t first, int32_t end, int64_t rows) {
  // Each piece stages the rows anew, so the pieces are merged once the walks outweigh that work.
  constexpr int64_t kRowsWorthPacking = 16384, kRowsPerCall = 256;
  add_new_trees(memory, trees);
  std::vector<ForestPart> found = cut(first, end);
  if (found.size() <= 1) return found;
  rows_across_ += kRowsPerCall + rows * (end - first) / std::ssize(trees);
  if (rows_across_ < kRowsWorthPacking) return found;
  return {joined(memory, trees, first, end)};
}

}  // namespace isoboost
