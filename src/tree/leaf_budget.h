// max_leaves, for a grower that takes a level at a time.
//
// After each level, the splits known so far are taken in the policy's order until the leaves are
// spent. A split that is passed over can never be taken later, as deeper levels only add rivals. So
// only the chosen ones are grown further, and the last choice is the one that growing a node at a
// time would make.
#pragma once

#include "backend/backend.h"

namespace isoboost {

class LeafBudget {
 public:
  // `max_leaves` is for each tree, and 0 is unlimited.
  LeafBudget(int32_t max_leaves, bool best_first, int32_t trees)
      : max_leaves_(max_leaves), best_first_(best_first), trees_(trees), level_end_(trees) {}

  // Whether a tree can have too many leaves once this level has split.
  bool binds(int32_t depth) const {
    return max_leaves_ > 0 && (depth >= 30 || (2 << depth) > max_leaves_);
  }

  // Undoes the level's splits that are passed over, and returns the size of the next level. If no
  // level follows, it also makes leaves of the earlier nodes that have since been passed over.
  int32_t enforce(TreeBuilder& builder, int32_t depth, bool last);

 private:
  void choose(int32_t root, std::vector<bool>& chosen) const;
  void drop_children(const std::vector<bool>& chosen);
  void cut_back(const std::vector<bool>& chosen);

  int32_t max_leaves_;
  bool best_first_;
  int32_t trees_;
  std::vector<GrowingNode> nodes_;
  int32_t depth_ = 0;  // of the level that these bound
  int32_t level_begin_ = 0;
  int32_t level_end_;
};

}  // namespace isoboost
