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
// `Lanes` is float, or a vector of floats with a row in each lane. Lanes never mix, and a row's
// sums are exact, so every device gives the same bits in whatever order it takes the trees.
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

// A row takes each tree once for each background row.
HOST_DEVICE int64_t shap_backgrounds(const ShapJob& job) {
  return math::max<int64_t>(job.background.floats.rows, 1);
}
HOST_DEVICE int64_t shap_walks(const ShapJob& job) {
  return job.forest.tree_count * shap_backgrounds(job);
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

// One output's sums, as [index][lane]. Adding and removing the ceiling rounds a term to a multiple
// of a step that is the same for all, and every multiple up to half the ceiling is a double.
template <class Lanes>
struct ShapSums {
  static constexpr int kStride = kLaneCount<Lanes> * ShapSpan<Lanes>::kStride;

  double* data;
  double ceiling;

  HOST_DEVICE double at(int64_t index, int i) const { return data[index * kStride + i]; }
  HOST_DEVICE double rounded(double term) const { return (term + ceiling) - ceiling; }

  HOST_DEVICE void add(int64_t index, Lanes& terms) const {
    double* sums = data + index * kStride;
#ifdef __CUDA_ARCH__
    atomicAdd(sums, rounded(terms));  // other threads take the row's other trees
#else
#pragma omp simd
    for (int i = 0; i < kLaneCount<Lanes>; ++i) sums[i] += rounded(lane(terms, i));
#endif
  }
};

template <class Lanes>
struct ShapRoom {
  ShapSums<Lanes> sums;
  ShapSpan<Lanes> values;  // the row's, in each column
  ShapSpan<Lanes> path;    // the frames

  // Reads the job's rows from `row` on, one for each lane. The job's last fills any further lanes.
  HOST_DEVICE void read_column(const ShapJob& job, int64_t row, int32_t column) const {
    for (int i = 0; i < kLaneCount<Lanes>; ++i) {
      const int64_t source = math::min(row + i, job.first + job.count - 1);
      lane(values[column], i) = job.rows.at(source, job.shap.features[column]);
    }
  }
};

// One depth-first walk of one tree, for one pass of points and at most one background row.
template <class Lanes>
struct ShapWalk {
  const ShapJob& job;
  ShapSpan<Lanes> values;
  ShapSums<Lanes> sums;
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

  // Adds the interaction of a split with each other column above it.
  HOST_DEVICE void add_pairs(int32_t column, int32_t levels,
                             const Lanes (&terms)[kShapPoints]) const {
    for (int32_t level = 0; level < levels; ++level) {
      const ShapSpan<Lanes> frame = frame_at(level);
      const auto other = math::bit_cast<int32_t>(lane(frame[ShapFrame::kColumn], 0));
      Lanes pair = terms[0] * frame[ShapFrame::kLogSlope];
      for (int p = 1; p < kShapPoints; ++p) pair += terms[p] * frame[ShapFrame::kLogSlope + p];
      if (other >= 0) sums.add(triangle_index(column, other), pair);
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
    sums.add(job.interactions ? triangle_index(split.column, split.column) : split.column, sum);
    if (!job.interactions) return;
    add_pairs(split.column, level, terms);
    if (split.earlier >= 0) show_column(split.earlier / 2, split.column);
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

// Writes what lane i of the sums has for column `a`, averaged over the background rows. Each
// interaction is halved between its two features, and taken off their diagonal elements.
template <class Lanes>
HOST_DEVICE void write_column(const ShapJob& job, ShapSums<Lanes> sums, int i, int32_t a,
                              Explanation out) {
  const double share = 1 / static_cast<double>(shap_backgrounds(job));
  const int32_t* features = job.shap.features;
  double own = sums.at(job.interactions ? triangle_index(a, a) : a, i);
  for (int32_t b = 0; job.interactions && b < job.shap.columns; ++b) {
    if (b == a) continue;
    const double half = sums.at(triangle_index(a, b), i) / 2;
    out.at(features[a], features[b]) = static_cast<float>(half * share);
    own -= half;
  }
  out.own(features[a]) = static_cast<float>(own * share);
}

// Adds the walk of tree t, with one background row if there are any, to an output's sums.
template <class Lanes>
HOST_DEVICE void explain_tree(const ShapJob& job, int32_t output, int32_t t, int64_t background_row,
                              const ShapRoom<Lanes>& room) {
  const PackedTree tree = job.forest.trees[t];
  if (!tree.adds_to(output)) return;
  const ShapTree rule = job.shap.trees[t];
  for (int32_t pass = rule.first_pass; pass < rule.first_pass + rule.passes; ++pass) {
    ShapWalk<Lanes>{job,       room.values,          room.sums, room.path, background_row,
                    tree.root, job.shap.points[pass]}
        .run(tree, output - tree.output);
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
