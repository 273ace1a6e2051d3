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
// `Lanes` is float, or a vector of floats with a row in each lane. A row's sums are taken in parts,
// each for one run of trees and one background row, and the parts are added in order. Lanes never
// mix, and the parts do not depend on the rows, so every device gives the same bits.
#pragma once

#include "kernels/predict/shap_job.h"

namespace isoboost {

template <class Lanes>
constexpr int kLaneCount = sizeof(Lanes) / sizeof(float);

template <class Lanes>
HOST_DEVICE float& lane(Lanes& lanes, int i) {
  return reinterpret_cast<float*>(&lanes)[i];
}

// Working memory. The threads of a warp interleave theirs.
template <class Lanes>
struct ShapSpan {
  static constexpr int kStride = kLaneCount<Lanes> == 1 ? 32 : 1;

  Lanes* data;

  HOST_DEVICE Lanes& operator[](int64_t i) const { return data[i * kStride]; }
  HOST_DEVICE ShapSpan from(int64_t i) const { return {data + i * kStride}; }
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
  // The bits of the split's column, or of -1 while a lower split on the path has that column too.
  static constexpr int kColumn = kReach + 2;
  // The derivative of the logarithm of the probability of the turn that is being walked, together
  // with the turns above on the same column.
  static constexpr int kLogSlope = kColumn + 1;
  static constexpr int kEnd = kLogSlope + kShapPoints;
};

HOST_DEVICE bool has_background(const ShapJob& job) { return job.background.floats.rows > 0; }

HOST_DEVICE int shap_frame_size(const ShapJob& job) {
  if (job.interactions) return ShapFrame::kEnd;
  return has_background(job) ? ShapFrame::kColumn : ShapFrame::kReach;
}

HOST_DEVICE int64_t shap_runs(const ShapJob& job) {
  return math::max<int64_t>(math::ceil_div<int64_t>(job.forest.tree_count, job.run_trees), 1);
}
HOST_DEVICE int64_t shap_parts(const ShapJob& job) {
  return shap_runs(job) * math::max<int64_t>(job.background.floats.rows, 1);
}

// The elements of working memory for the frames of the deepest path.
HOST_DEVICE int64_t shap_path_size(const ShapJob& job) {
  return int64_t{job.shap.depth} * shap_frame_size(job);
}

// The index of a pair of columns in a packed lower triangle. Interactions are summed there, with
// the contributions on the diagonal.
HOST_DEVICE int64_t triangle_index(uint32_t a, uint32_t b) {
  const uint32_t high = math::max(a, b);
  return static_cast<int64_t>(uint64_t{high} * (high + 1) / 2 + math::min(a, b));
}

HOST_DEVICE int64_t shap_sums_size(const ShapJob& job) {
  return job.interactions ? triangle_index(job.shap.columns, 0) : job.shap.columns;
}

// One part's working memory: the sums, the row's value in each column, and the frames.
template <class Lanes>
struct ShapRoom {
  ShapSpan<Lanes> sums;
  ShapSpan<Lanes> values;
  ShapSpan<Lanes> path;

  HOST_DEVICE ShapRoom(const ShapJob& job, ShapSpan<Lanes> room)
      : sums(room), values(room.from(shap_sums_size(job))), path(values.from(job.shap.columns)) {}

  HOST_DEVICE static int64_t size(const ShapJob& job) {
    return shap_sums_size(job) + job.shap.columns + shap_path_size(job);
  }

  // Reads the job's rows from `row` on, one for each lane. The job's last fills any further lanes.
  HOST_DEVICE void read_rows(const ShapJob& job, int64_t row) const {
    for (int32_t column = 0; column < job.shap.columns; ++column) {
      for (int i = 0; i < kLaneCount<Lanes>; ++i) {
        const int64_t source = math::min(row + i, job.first + job.count - 1);
        lane(values[column], i) = job.rows.at(source, job.shap.features[column]);
      }
    }
  }
};

// One depth-first walk of one tree, for one pass of points and at most one background row.
template <class Lanes>
struct ShapWalk {
  const ShapJob& job;
  ShapSpan<Lanes> values;
  ShapSpan<Lanes> sums;
  ShapSpan<Lanes> path;
  int64_t background_row;
  uint32_t root;
  ShapPoints points;

  HOST_DEVICE ShapSpan<Lanes> frame_at(int32_t level) const {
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

  HOST_DEVICE void show_column(int32_t level, int32_t column) const {
    lane(frame_at(level)[ShapFrame::kColumn], 0) = math::bit_cast<float>(column);
  }

  // A column's turns have the probability t * follows + (1 - t) * reach, where `reach` includes
  // this turn.
  HOST_DEVICE void keep_log_slopes(ShapSpan<Lanes> frame, int side, float reach) const {
    const Lanes follows = frame[ShapFrame::kFollows + side];
    for (int p = 0; p < kShapPoints; ++p) {
      const float if_followed = (1 - reach) / (reach + points.place[p] * (1 - reach));
      frame[ShapFrame::kLogSlope + p] =
          follows * if_followed - (1.0f - follows) * points.inverse_rest[p];
    }
  }

  // Fills a split's frame, and turns its path weight into that of its left child.
  HOST_DEVICE void open(const PackedNode& node, ShapNode split, int32_t level,
                        Lanes (&path_weight)[kShapPoints]) const {
    const ShapSpan<Lanes> frame = frame_at(level);
    Lanes follows = Lanes{} + 1.0f;
    if (split.earlier >= 0) {
      const ShapSpan<Lanes> earlier = frame_at(split.earlier / 2).from(split.earlier % 2);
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
    if (job.interactions) {
      if (split.earlier >= 0) show_column(split.earlier / 2, -1);
      show_column(level, split.column);
      keep_log_slopes(frame, 0, split.reach * split.left_share);
    }

    float chances_known[kShapPoints];
    for (int p = 0; p < kShapPoints; ++p) chances_known[p] = points.place[p];
    if (split.reach != 1) {
      for (float& t : chances_known) t /= split.reach + t * (1 - split.reach);
    }
    const Lanes left_excess = left - follows * split.left_share;
    for (int p = 0; p < kShapPoints; ++p) {
      const float known = chances_known[p];
      const float known_slope = split.reach * known * known * points.inverse_square[p];
      const Lanes chance = left_excess * known + split.left_share;
      const Lanes left_weight = path_weight[p] * chance;
      frame[ShapFrame::kLeftChance + p] = chance;
      frame[ShapFrame::kSlope + p] = path_weight[p] * left_excess * known_slope;
      frame[ShapFrame::kOther + p] = path_weight[p] - left_weight;
      path_weight[p] = left_weight;
    }
  }

  // Adds the interaction of a split with each other column above it. A column shows in one frame
  // at most, so a GPU can read several sums before it writes them.
  HOST_DEVICE void add_pairs(int32_t column, int32_t levels,
                             const Lanes (&terms)[kShapPoints]) const {
    constexpr int kTogether = kLaneCount<Lanes> == 1 ? 8 : 1;
    for (int32_t first = 0; first < levels; first += kTogether) {
      Lanes *places[kTogether], before[kTogether], added[kTogether];
      for (int i = 0; i < kTogether; ++i) {
        const ShapSpan<Lanes> frame = frame_at(math::min(first + i, levels - 1));
        const auto other = math::bit_cast<int32_t>(lane(frame[ShapFrame::kColumn], 0));
        // Some sum is read even for no pair, since a branch would keep the reads from overlapping.
        Lanes& sum = sums[triangle_index(column, math::max(other, 0))];
        before[i] = sum;
        places[i] = other < 0 || first + i >= levels ? nullptr : &sum;
        added[i] = terms[0] * frame[ShapFrame::kLogSlope];
        for (int p = 1; p < kShapPoints; ++p)
          added[i] += terms[p] * frame[ShapFrame::kLogSlope + p];
      }
      for (int i = 0; i < kTogether; ++i) added[i] += before[i];
      for (int i = 0; i < kTogether; ++i) {
        if (places[i]) *places[i] = added[i];
      }
    }
  }

  // Adds a split's term to its column's sum. `mean` holds the expected leaf value below the right
  // child on entry, and below the split on return.
  HOST_DEVICE void close(uint32_t at, int32_t level, Lanes (&mean)[kShapPoints]) const {
    const ShapSpan<Lanes> frame = frame_at(level);
    Lanes terms[kShapPoints], sum = {};
    for (int p = 0; p < kShapPoints; ++p) {
      const Lanes left = frame[ShapFrame::kOther + p], chance = frame[ShapFrame::kLeftChance + p];
      terms[p] = frame[ShapFrame::kSlope + p] * (left - mean[p]);
      sum += terms[p];
      mean[p] = chance * left + (1.0f - chance) * mean[p];
    }
    const ShapNode split = job.shap.nodes[at];
    // This sum is read before the pairs and written after them, so that a GPU waits only once.
    Lanes& own = sums[job.interactions ? triangle_index(split.column, split.column) : split.column];
    const Lanes before = own;
    if (job.interactions) {
      add_pairs(split.column, level, terms);
      if (split.earlier >= 0) show_column(split.earlier / 2, split.column);
    }
    own = before + sum;
  }

  // Goes from the left child of split `at`, which has this mean, to its right child.
  HOST_DEVICE void turn_right(uint32_t at, int32_t level, const Lanes (&mean)[kShapPoints],
                              Lanes (&path_weight)[kShapPoints]) const {
    const ShapSpan<Lanes> frame = frame_at(level);
    for (int p = 0; p < kShapPoints; ++p) {
      path_weight[p] = frame[ShapFrame::kOther + p];
      frame[ShapFrame::kOther + p] = mean[p];
    }
    if (!job.interactions) return;
    const ShapNode split = job.shap.nodes[at];
    keep_log_slopes(frame, 1,
                    has_background(job) ? lane(frame[ShapFrame::kReach + 1], 0)
                                        : split.reach * (1 - split.left_share));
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
      turn_right(job.shap.nodes[at].parent, level - 1, mean, path_weight);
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

// Finds the part of job.out for one row and output.
HOST_DEVICE Explanation explanation_of(const ShapJob& job, int64_t row, int32_t output) {
  const int64_t side = job.features + 1, size = job.interactions ? side * side : side;
  return {job.out + ((row - job.first) * job.outputs + output) * size, job.interactions ? side : 0};
}

HOST_DEVICE void write_bias(const ShapJob& job, int64_t row, int32_t output) {
  explanation_of(job, row, output).own(job.features) =
      job.start[output * job.rows.floats.rows + row] + job.means[output];
}

// Writes what lane i of the totals has for column `a`, averaged over the background rows. Each
// interaction is halved between its two features, and taken off their diagonal elements.
template <class Lanes>
HOST_DEVICE void write_column(const ShapJob& job, ShapSpan<Lanes> totals, int i, int32_t a,
                              Explanation out) {
  const auto walks = static_cast<float>(math::max<int64_t>(job.background.floats.rows, 1));
  const int32_t* features = job.shap.features;
  float own = lane(totals[job.interactions ? triangle_index(a, a) : a], i) / walks;
  for (int32_t b = 0; job.interactions && b < job.shap.columns; ++b) {
    if (b == a) continue;
    const float half = lane(totals[triangle_index(a, b)], i) / (2 * walks);
    out.at(features[a], features[b]) = half;
    own -= half;
  }
  out.own(features[a]) = own;
}

struct NeverStop {
  HOST_DEVICE bool operator()() const { return false; }
};

// Adds one part of one output to the room's sums. It gives up if `stop` returns true, which it asks
// before each tree.
template <class Lanes, class Stop = NeverStop>
HOST_DEVICE void explain_part(const ShapJob& job, int32_t output, int64_t part,
                              const ShapRoom<Lanes>& room, Stop stop = {}) {
  const int64_t other = part / shap_runs(job), first = part % shap_runs(job) * job.run_trees;
  const int64_t end = math::min<int64_t>(first + job.run_trees, job.forest.tree_count);
  for (int64_t t = first; t < end; ++t) {
    const PackedTree tree = job.forest.trees[t];
    if (!tree.adds_to(output)) continue;
    if (stop()) return;
    const ShapTree rule = job.shap.trees[t];
    for (int32_t pass = rule.first_pass; pass < rule.first_pass + rule.passes; ++pass) {
      ShapWalk<Lanes>{job,       room.values,          room.sums, room.path, other,
                      tree.root, job.shap.points[pass]}
          .run(tree, output - tree.output);
    }
  }
}

// Saabas's approximation: credits the feature of each split on the row's path with the change that
// the split makes to the mean of the leaves below.
HOST_DEVICE void approximate_row(const ShapJob& job, int64_t row, int32_t output) {
  write_bias(job, row, output);
  const Explanation out = explanation_of(job, row, output);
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
