#include "tree/leaf_budget.h"

#include <queue>
#include <tuple>

namespace isoboost {

// Among equal gains, the node that was opened first splits first.
void LeafBudget::choose(int32_t root, std::vector<bool>& chosen) const {
  std::priority_queue<std::tuple<float, int32_t, int32_t>> open;  // gain, -turn, node
  int32_t turn = 0;
  const auto offer = [&](int32_t id) {
    if (nodes_[id].left != 0) open.emplace(best_first_ ? nodes_[id].gain : 0, --turn, id);
  };
  offer(root);
  for (int32_t leaves = 1; leaves < max_leaves_ && !open.empty(); ++leaves) {
    const int32_t id = std::get<2>(open.top());
    open.pop();
    chosen[id] = true;
    offer(nodes_[id].left);
    offer(nodes_[id].left + 1);
  }
}

void LeafBudget::drop_children(const std::vector<bool>& chosen) {
  int32_t end = level_end_;
  for (int32_t left = level_end_; left < std::ssize(nodes_); left += 2) {
    const int32_t parent = nodes_[left].parent;
    nodes_[parent].left = chosen[parent] ? end : 0;
    if (!chosen[parent]) continue;
    nodes_[end++] = nodes_[left];
    nodes_[end++] = nodes_[left + 1];
  }
  nodes_.resize(end);
}

// Rows have gone below such a node already, so all that lies there takes its value.
void LeafBudget::cut_back(const std::vector<bool>& chosen) {
  for (int32_t id = trees_; id < std::ssize(nodes_); ++id) {
    GrowingNode& node = nodes_[id];
    node.cut_at = nodes_[node.parent].cut_at;
    if (node.cut_at != 0) {
      node.value = nodes_[node.cut_at].value;
    } else if (node.left != 0 && !chosen[id]) {
      node.cut_at = id;
    }
  }
}

int32_t LeafBudget::enforce(TreeBuilder& builder, int32_t depth, bool last) {
  const std::vector<GrowingNode> newer = builder.read_nodes(depth, level_begin_);
  nodes_.resize(level_begin_);
  nodes_.insert(nodes_.end(), newer.begin(), newer.end());
  for (; depth_ < depth; ++depth_) {
    int32_t end = level_end_;
    for (int32_t id = level_begin_; id < level_end_; ++id) end += nodes_[id].left != 0 ? 2 : 0;
    level_begin_ = std::exchange(level_end_, end);
  }

  std::vector<bool> chosen(nodes_.size());
  for (int32_t root = 0; root < trees_; ++root) choose(root, chosen);
  drop_children(chosen);
  const int32_t children = static_cast<int32_t>(nodes_.size()) - level_end_;
  const bool ends = last || children == 0;
  if (ends) cut_back(chosen);
  const int32_t first = ends ? 0 : level_begin_;
  builder.write_nodes(depth, first, std::span(nodes_).subspan(first));
  return children;
}

}  // namespace isoboost
