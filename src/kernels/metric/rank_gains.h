// Gains and their prefix sums along a ranking. A row's gain is what it counts for in a ranking
// metric, as a fixed-point integer: its relevance, its NDCG gain, or its weight as a positive. The
// prefix sums give the gain of any tie, and of everything ranked above it, in two subtractions.
#pragma once

#include "kernels/metric/ranking.h"
#include "kernels/objective/ndcg.h"
#include "math/atomic.h"
#include "math/fixed_point.h"

namespace isoboost {

// Maps labels to integers that sort as the labels do.
struct LabelCode {
  bool small_whole = true;  // the labels are their own codes, which then have few bits

  bool operator==(const LabelCode&) const = default;

  HOST_DEVICE uint32_t operator()(float label) const {
    return small_whole ? static_cast<uint32_t>(label) : math::ordered_key(label);
  }
};

// Raises max_labels[query] to the largest |label| at the positions from `begin` up to `end`. The
// maxima are kept as float bits, so that an integer atomic can compare them.
HOST_DEVICE void update_max_labels(const QueriesView& queries, const float* labels, uint32_t begin,
                                   uint32_t end, uint32_t* max_labels) {
  visit_spans(queries, begin, end, [&](int32_t query, uint32_t first, uint32_t last) {
    uint32_t max_label = 0;
    for (size_t position = first; position < last; ++position) {
      const float label = labels[queries.rows ? queries.rows[position] : position];
      max_label = math::max(max_label, math::bit_cast<uint32_t>(math::abs(label)));
    }
    atomic_max(max_labels + query, max_label);
  });
}

// Returns the power of two that brings a query's gains below 1, given its entry in `max_labels`.
HOST_DEVICE double gain_unit(uint32_t max_label, bool exponential) {
  return unit_scale(ndcg_gain<double>(math::bit_cast<float>(max_label), exponential));
}

// How a row's gain follows from its label.
enum class GainKind : uint8_t {
  kOne,
  kLabel,
  kExponentialGain,
  kRelevant,  // the label is at least the threshold
  kIsClass,   // the label equals the parameter
  kCodeBit,   // the bit of the label's code that the parameter numbers
};

// A row's gain is unweighted(row) * its weight * scale, truncated to an integer.
struct GainRule {
  GainKind kind = GainKind::kLabel;
  double scale = 1;  // a power of two that keeps the total of any query below 2^63
  int32_t parameter = 0;
  LabelCode code;
  float threshold = 0;
  // Set together, for a ranking of row numbers. Otherwise the ranking carries the labels.
  const float* labels = nullptr;
  const float* weights = nullptr;
  // If set, labels are linear gains, and count in the gain_unit of their own query.
  const uint32_t* max_labels = nullptr;

  bool operator==(const GainRule&) const = default;

  // Returns the rule for the rows of one query, with that query's gain_unit in its scale.
  HOST_DEVICE GainRule in_query(int32_t query) const {
    return max_labels ? GainRule{.scale = scale * gain_unit(max_labels[query], false)} : *this;
  }

  // Returns the gain of an entry of Ranking::values. It is unsigned because prefix sums run on
  // through all queries and may wrap around.
  HOST_DEVICE uint64_t of(uint32_t value) const {
    const double weight = weights ? weights[value] * scale : scale;
    return static_cast<uint64_t>(static_cast<int64_t>(unweighted(value) * weight));
  }

  // The rule under which a row's gain is its whole weight.
  HOST_DEVICE GainRule whole_rows() const {
    return {.kind = GainKind::kOne, .scale = scale, .weights = weights};
  }

  HOST_DEVICE double unweighted(uint32_t value) const {
    if (kind == GainKind::kOne) return 1;
    const float label = labels ? labels[value] : math::bit_cast<float>(value);
    if (kind == GainKind::kLabel) return label;
    if (kind == GainKind::kExponentialGain) return ndcg_gain<double>(label, true);
    if (kind == GainKind::kRelevant) return label >= threshold ? 1 : 0;
    if (kind == GainKind::kIsClass) return label == static_cast<float>(parameter) ? 1 : 0;
    return code(label) >> parameter & 1;
  }
};

// The input of scan_gains. Item i is the gain of values[i] or, if `paired`, the sum of the gains of
// values[2 i] and values[2 i + 1].
struct GainItems {
  GainRule rule;
  const uint32_t* values;
  bool paired = false;
  QueriesView queries = {};  // only for a rule with max_labels
  bool all_or_none = false;  // each gain is 0 or the rule's scale, so the totals may be packed

  HOST_DEVICE uint64_t operator[](int64_t item) const {
    if (rule.max_labels) {
      return rule.in_query(query_at(queries, static_cast<uint32_t>(item))).of(values[item]);
    }
    return paired ? rule.of(values[2 * item]) + rule.of(values[2 * item + 1])
                  : rule.of(values[item]);
  }
};

// Exclusive prefix sums of gains. If every gain is 0 or `unit`, a GPU packs them: `marks` has a bit
// for each position, and `sums` counts the set bits before each word of `marks`.
struct Totals {
  const uint64_t* sums;
  const uint32_t* marks = nullptr;
  uint64_t unit = 1;

  // The total before a position.
  HOST_DEVICE uint64_t operator[](uint32_t position) const {
#ifdef __CUDA_ARCH__
    if (marks) {
      const uint32_t word = position / 32, earlier = (1U << position % 32) - 1;
      return unit * (static_cast<uint32_t>(sums[word]) + __popc(marks[word] & earlier));
    }
#endif
    return sums[position];
  }
};

// Positions from `begin` up to `end`.
struct Range {
  uint32_t begin;
  uint32_t end;

  HOST_DEVICE uint32_t size() const { return end - begin; }
};

// A ranking of all queries, with the prefix sums of its gains.
struct RankedRows {
  QueriesView queries;
  uint32_t positions;
  Ranking ranking;
  Totals gains;

  HOST_DEVICE Range range(int32_t query) const {
    return {queries.starts[query], queries.starts[query + 1]};
  }
  HOST_DEVICE int64_t gain(Range of) const {
    return static_cast<int64_t>(gains[of.end] - gains[of.begin]);
  }
};

// Returns where a row goes in a stable partition of its query: rows of gain 0 first, then rows of
// gain 1.
HOST_DEVICE int64_t split_position(const RankedRows& rows, Range query, uint32_t position) {
  return rows.gain({position, position + 1}) ? query.end - rows.gain({position, query.end})
                                             : position - rows.gain({query.begin, position});
}

}  // namespace isoboost
