// Exact TreeSHAP by quadrature.
//
// Let each feature be known with probability t. A split then sends a row left with probability
//     share + (goes left - share) * known(t),     known(t) = t / (t + (1 - t) * reach),
// where `known` is the chance that its feature is known given the turns above, and is 0 if the row
// itself took another turn on that feature. A Shapley value is the integral over t of the
// derivative of the tree's mean by its own feature's t, and an interaction is half that of a mixed
// derivative. These are polynomials of a degree below the count of distinct features on a path, so
// a Gauss-Legendre rule with half as many points is exact.
//
// `Lanes` is float, or a vector of floats with a row in each lane. Lanes never mix and trees are
// taken in order, so every device gives the same bits.
#pragma once

#include "kernels/predict/shap_job.h"

namespace isoboost {

template <class Lanes>
constexpr int kLaneCount = sizeof(Lanes) / sizeof(float);

template <class Lanes>
HOST_DEVICE float& lane(Lanes& lanes, int i) {
  return reinterpret_cast<float*>(&lanes)[i];
}

// Working memory whose elements are `stride` apart, so that GPU threads can interleave theirs.
template <class Lanes>
struct StridedSpan {
  Lanes* data;
  int64_t stride;

  HOST_DEVICE Lanes& operator[](int64_t i) const { return data[i * stride]; }
  HOST_DEVICE StridedSpan from(int64_t i) const { return {data + i * stride, stride}; }
};

// The offsets of the values kept for each split on the current path. Most have an element for each
// quadrature point. kLeftChance is the probability of going left, and a node's path weight is the
// probability of reaching it times the point's weight.
struct ShapFrame {
  static constexpr int kLeftChance = 0;
  // The derivative of kLeftChance by t, times the path weight.
  static constexpr int kSlope = kLeftChance + kShapPoints;
  // The right child's path weight while the left is walked, then the left child's mean.
  static constexpr int kOther = kSlope + kShapPoints;
  // For each side, 1 if the row takes that turn and every turn above on the same column.
  static constexpr int kFollows = kOther + kShapPoints;
  // For each side, kFollows of the background row.
  static constexpr int kReach = kFollows + 2;
  // For each side and point, the derivative of the logarithm of that side's probability.
  static constexpr int kLogSlope = kReach + 2;
  static constexpr int kEnd = kLogSlope + 2 * kShapPoints;
};

HOST_DEVICE bool has_background(const ShapJob& job) { return job.background.floats.rows > 0; }

HOST_DEVICE int shap_frame_size(const ShapJob& job) {
  if (job.interactions) return ShapFrame::kEnd;
  return has_background(job) ? ShapFrame::kLogSlope : ShapFrame::kReach;
}

// The elements of working memory for the frames of the deepest path.
HOST_DEVICE int64_t shap_path_size(const ShapJob& job) {
  return int64_t{job.shap.depth} * shap_frame_size(job);
}

// The index of a pair of columns in a packed lower triangle. Interactions are summed there, with
// the contributions on the diagonal.
HOST_DEVICE int64_t triangle_index(int64_t a, int64_t b) {
  const int64_t high = math::max(a, b);
  return high * (high + 1) / 2 + math::min(a, b);
}

HOST_DEVICE int64_t shap_sums_size(const ShapJob& job) {
  return job.interactions ? triangle_index(job.shap.columns, 0) : job.shap.columns;
}

// The elements of working memory for a row's value in each column, its sums and, with a background,
// the totals of those sums over the background rows.
HOST_DEVICE int64_t shap_row_size(const ShapJob& job) {
  return job.shap.columns + shap_sums_size(job) * (has_background(job) ? 2 : 1);
}

// One depth-first walk of one tree, for one pass of points and at most one background row.
template <class Lanes>
struct ShapWalk {
  const ShapJob& job;
  StridedSpan<Lanes> values;
  StridedSpan<Lanes> sums;
  StridedSpan<Lanes> path;
  int64_t background_row;
  uint32_t root;
  ShapPoints points;

  HOST_DEVICE StridedSpan<Lanes> frame_at(int32_t level) const {
    return path.from(int64_t{level} * shap_frame_size(job));
  }
  // Left children have odd numbers.
  HOST_DEVICE int side_of(uint32_t at) const { return static_cast<int>((at - root + 1) % 2); }

  // Sets each lane of `left` to 1 if its row goes left at the node, and to 0 otherwise.
  HOST_DEVICE void find_left(const PackedNode& node, int32_t column, Lanes& left) const {
    Lanes value = values[column];
    if (node.is_categorical()) {
      for (int i = 0; i < kLaneCount<Lanes>; ++i) {
        lane(left, i) = goes_right<true>(node, job.forest.words, lane(value, i)) ? 0.0f : 1.0f;
      }
    } else {
      for (int i = 0; i < kLaneCount<Lanes>; ++i) {
        lane(left, i) = static_cast<float>(
            static_cast<int32_t>(1 - goes_right<false>(node, nullptr, lane(value, i))));
      }
    }
  }

  HOST_DEVICE void keep_log_slopes(StridedSpan<Lanes> frame, float left_share, float reach) const {
    for (int side = 0; side < 2; ++side) {
      const float after = reach * (side == 0 ? left_share : 1 - left_share);
      for (int p = 0; p < kShapPoints; ++p) {
        const float t = points.place[p], whole = reach + t * (1 - reach);
        const float if_taken = (reach - after) / (whole * (after + t * (1 - after)));
        const float if_not = 1 / (whole * (1 - t));
        frame[ShapFrame::kLogSlope + side * kShapPoints + p] =
            frame[ShapFrame::kFollows + side] * if_taken -
            frame[ShapFrame::kFollows + 1 - side] * if_not;
      }
    }
  }

  // Fills a split's frame, and turns its path weight into that of its left child.
  HOST_DEVICE void open(const PackedNode& node, ShapNode split, int32_t level,
                        Lanes (&path_weight)[kShapPoints]) const {
    const StridedSpan<Lanes> frame = frame_at(level);
    Lanes follows = Lanes{} + 1.0f;
    if (split.earlier >= 0) {
      const StridedSpan<Lanes> earlier = frame_at(split.earlier / 2).from(split.earlier % 2);
      follows = earlier[ShapFrame::kFollows];
      if (has_background(job)) split.reach = lane(earlier[ShapFrame::kReach], 0);
    }
    if (has_background(job)) {
      const float value = job.background.at(background_row, node.feature());
      split.left_share = goes_right<true>(node, job.forest.words, value) ? 0.0f : 1.0f;
      lane(frame[ShapFrame::kReach], 0) = split.reach * split.left_share;
      lane(frame[ShapFrame::kReach + 1], 0) = split.reach * (1 - split.left_share);
    }
    Lanes left = {};
    find_left(node, split.column, left);
    left *= follows;
    frame[ShapFrame::kFollows] = left;
    frame[ShapFrame::kFollows + 1] = follows - left;
    if (job.interactions) keep_log_slopes(frame, split.left_share, split.reach);

    const Lanes left_excess = left - follows * split.left_share;
    for (int p = 0; p < kShapPoints; ++p) {
      const float t = points.place[p], known = t / (split.reach + t * (1 - split.reach));
      const float known_slope = split.reach * known * known * points.inverse_square[p];
      const Lanes chance = left_excess * known + split.left_share;
      const Lanes left_weight = path_weight[p] * chance;
      frame[ShapFrame::kLeftChance + p] = chance;
      frame[ShapFrame::kSlope + p] = path_weight[p] * left_excess * known_slope;
      frame[ShapFrame::kOther + p] = path_weight[p] - left_weight;
      path_weight[p] = left_weight;
    }
  }

  // Adds the interaction of split `at` with each ancestor that splits on another column.
  HOST_DEVICE void add_pairs(uint32_t at, int32_t level, const Lanes (&terms)[kShapPoints]) const {
    const int32_t column = job.shap.nodes[at].column;
    while (level-- > 0) {
      const StridedSpan<Lanes> slopes =
          frame_at(level).from(ShapFrame::kLogSlope + side_of(at) * kShapPoints);
      at = job.shap.nodes[at].parent;
      const int32_t other = job.shap.nodes[at].column;
      if (other == column) continue;
      Lanes sum = {};
      for (int p = 0; p < kShapPoints; ++p) sum += terms[p] * slopes[p];
      sums[triangle_index(column, other)] += sum;
    }
  }

  // Adds a split's term to its column's sum. `mean` holds the expected leaf value below the right
  // child on entry, and below the split on return.
  HOST_DEVICE void close(uint32_t at, int32_t level, Lanes (&mean)[kShapPoints]) const {
    const StridedSpan<Lanes> frame = frame_at(level);
    Lanes terms[kShapPoints], sum = {};
    for (int p = 0; p < kShapPoints; ++p) {
      const Lanes left = frame[ShapFrame::kOther + p], chance = frame[ShapFrame::kLeftChance + p];
      terms[p] = frame[ShapFrame::kSlope + p] * (left - mean[p]);
      sum += terms[p];
      mean[p] = chance * left + (1.0f - chance) * mean[p];
    }
    const int32_t column = job.shap.nodes[at].column;
    sums[job.interactions ? triangle_index(column, column) : column] += sum;
    if (job.interactions) add_pairs(at, level, terms);
  }

  // Whether the path weight is 0 in every lane. With a background row, most of a tree is reached by
  // no mix of its features and the explained row's, and is skipped.
  HOST_DEVICE bool is_unreachable(Lanes& path_weight) const {
    if (!has_background(job)) return false;
    uint32_t bits = 0;
    for (int i = 0; i < kLaneCount<Lanes>; ++i)
      bits |= math::bit_cast<uint32_t>(lane(path_weight, i));
    return bits == 0;
  }

  // Walks the tree for output tree.output + k, and adds to `sums`.
  HOST_DEVICE void run(const PackedTree& tree, int32_t k) const {
    Lanes path_weight[kShapPoints], mean[kShapPoints];
    for (int p = 0; p < kShapPoints; ++p) path_weight[p] = Lanes{} + points.weight[p];
    int32_t level = 0;
    for (uint32_t at = root;; ++at) {
      PackedNode node = job.forest.nodes[at];
      for (; node.left != at && !is_unreachable(path_weight[0]); node = job.forest.nodes[at]) {
        open(node, job.shap.nodes[at], level++, path_weight);
        at = node.left;
      }
      const float leaf = node.left == at ? leaf_value(job.forest, tree, node.leaf_bits(), k) : 0;
      for (int p = 0; p < kShapPoints; ++p) mean[p] = Lanes{} + leaf;
      while (level > 0 && side_of(at) == 1) {
        at = job.shap.nodes[at].parent;
        close(at, --level, mean);
      }
      if (level == 0) return;
      const StridedSpan<Lanes> other = frame_at(level - 1).from(ShapFrame::kOther);
      for (int p = 0; p < kShapPoints; ++p) {
        path_weight[p] = other[p];
        other[p] = mean[p];
      }
    }
  }
};

// One row's result for one output: a vector, or a matrix that has it on its diagonal.
struct Explanation {
  float* data;
  int64_t side;  // 0 for a vector

  HOST_DEVICE float& at(int64_t a, int64_t b) const { return data[a * side + b]; }
  HOST_DEVICE float& own(int64_t feature) const { return at(feature, feature); }
};

// Finds the part of job.out for one row and output, and writes its bias.
HOST_DEVICE Explanation open_explanation(const ShapJob& job, int64_t row, int32_t output) {
  const int64_t side = job.features + 1, size = job.interactions ? side * side : side;
  const Explanation result = {job.out + ((row - job.first) * job.outputs + output) * size,
                              job.interactions ? side : 0};
  result.own(job.features) = job.start[output * job.rows.floats.rows + row] + job.means[output];
  return result;
}

// Writes lane i of the totals to `out`, averaged over the background rows. Each interaction is
// halved between its two features, and taken off their diagonal elements.
template <class Lanes>
HOST_DEVICE void write_explanation(const ShapJob& job, StridedSpan<Lanes> totals, int i,
                                   Explanation out) {
  const auto walks = static_cast<float>(math::max<int64_t>(job.background.floats.rows, 1));
  const int32_t* features = job.shap.features;
  for (int32_t a = 0; a < job.shap.columns; ++a) {
    float own = lane(totals[job.interactions ? triangle_index(a, a) : a], i) / walks;
    for (int32_t b = 0; job.interactions && b < job.shap.columns; ++b) {
      if (b == a) continue;
      const float half = lane(totals[triangle_index(a, b)], i) / (2 * walks);
      out.at(features[a], features[b]) = half;
      own -= half;
    }
    out.own(features[a]) = own;
  }
}

struct NeverStop {
  HOST_DEVICE bool operator()() const { return false; }
};

// Explains one output of the job's rows from `row` on, one for each lane. `workspace` needs
// shap_row_size() elements, and `path` needs shap_path_size(). It gives up, and writes nothing, if
// `stop` returns true, which it asks before each tree.
template <class Lanes, class Stop = NeverStop>
HOST_DEVICE void explain_rows(const ShapJob& job, int64_t row, int32_t output,
                              StridedSpan<Lanes> workspace, StridedSpan<Lanes> path,
                              Stop stop = {}) {
  const auto count =
      static_cast<int>(math::min<int64_t>(kLaneCount<Lanes>, job.first + job.count - row));
  for (int64_t i = 0; i < shap_row_size(job); ++i) workspace[i] = Lanes{};
  for (int32_t column = 0; column < job.shap.columns; ++column) {
    for (int i = 0; i < kLaneCount<Lanes>; ++i) {
      const int64_t source = row + math::min(i, count - 1);
      lane(workspace[column], i) = job.rows.at(source, job.shap.features[column]);
    }
  }
  const StridedSpan<Lanes> sums = workspace.from(job.shap.columns);
  const StridedSpan<Lanes> totals = has_background(job) ? sums.from(shap_sums_size(job)) : sums;
  for (int64_t other = 0; other < math::max<int64_t>(job.background.floats.rows, 1); ++other) {
    for (int32_t t = 0; t < job.forest.tree_count; ++t) {
      const PackedTree tree = job.forest.trees[t];
      if (!tree.adds_to(output)) continue;
      if (stop()) return;
      const ShapTree rule = job.shap.trees[t];
      for (int32_t pass = rule.first_pass; pass < rule.first_pass + rule.passes; ++pass) {
        ShapWalk<Lanes>{job, workspace, sums, path, other, tree.root, job.shap.points[pass]}.run(
            tree, output - tree.output);
      }
    }
    // One running sum over every background row would lose its small terms.
    for (int64_t i = 0; has_background(job) && i < shap_sums_size(job); ++i) {
      totals[i] += sums[i];
      sums[i] = Lanes{};
    }
  }
  for (int i = 0; i < count; ++i) {
    write_explanation(job, totals, i, open_explanation(job, row + i, output));
  }
}

// Saabas's approximation: credits the feature of each split on the row's path with the change that
// the split makes to the mean of the leaves below.
HOST_DEVICE void approximate_row(const ShapJob& job, int64_t row, int32_t output) {
  const Explanation out = open_explanation(job, row, output);
  for (int32_t t = 0; t < job.forest.tree_count; ++t) {
    const PackedTree tree = job.forest.trees[t];
    if (!tree.adds_to(output)) continue;
    const float* means = job.shap.means + job.shap.trees[t].first_mean + (output - tree.output);
    uint32_t at = tree.root;
    float before = *means;
    for (PackedNode node = job.forest.nodes[at]; node.left != at; node = job.forest.nodes[at]) {
      at = next_node<true>(node, job.forest.words, job.rows.at(row, node.feature()));
      const float after = means[int64_t{at - tree.root} * tree.width];
      out.own(node.feature()) += after - before;
      before = after;
    }
  }
}

}  // namespace isoboost
