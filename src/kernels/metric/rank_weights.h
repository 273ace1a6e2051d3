// What each ranked row counts for, as an integer, and running totals of that along a ranking. The
// totals give any tie's share, and everything ranked above it, in two subtractions.
#pragma once

#include "kernels/metric/ranking.h"
#include "kernels/objective/ndcg.h"
#include "math/atomic.h"
#include "math/fixed_point.h"

namespace isoboost {

// Integers that sort as the labels do.
struct LabelCode {
  bool small_whole = true;  // the labels are their own codes, which then have few bits

  bool operator==(const LabelCode&) const = default;

  HOST_DEVICE uint32_t operator()(float label) const {
    return small_whole ? static_cast<uint32_t>(label) : math::ordered_key(label);
  }
};

// A query's top is the bits of the largest magnitude among its labels. This takes the labels at the
// positions from `begin` to `end` into account.
HOST_DEVICE void update_max_labels(const QueriesView& queries, const float* labels, uint32_t begin,
                                   uint32_t end, uint32_t* tops) {
  visit_spans(queries, begin, end, [&](int32_t query, uint32_t first, uint32_t last) {
    uint32_t top = 0;
    for (size_t position = first; position < last; ++position) {
      const float label = labels[queries.rows ? queries.rows[position] : position];
      top = math::max(top, math::bit_cast<uint32_t>(math::abs(label)));
    }
    atomic_max(tops + query, top);
  });
}

// The power of two that brings the gains of a query with this top below 1.
HOST_DEVICE double gain_unit(uint32_t top, bool exponential) {
  return unit_scale(ndcg_gain<double>(math::bit_cast<float>(top), exponential));
}

enum class Mass : uint8_t {
  kOne,
  kLabel,
  kExponentialGain,
  kIsClass,  // the label equals the parameter
  kCodeBit,  // the bit of the label's code that the parameter numbers
};

struct RankWeightRule {
  Mass kind = Mass::kLabel;
  double scale = 1;  // a power of two that keeps the total of any query below 2^63
  int32_t parameter = 0;
  LabelCode code;
  // Set together, for a ranking of row numbers. Otherwise the ranking carries the labels.
  const float* labels = nullptr;
  const float* weights = nullptr;
  // If set, labels are linear gains, and count in the gain_unit of their own query.
  const uint32_t* tops = nullptr;

  bool operator==(const RankWeightRule&) const = default;

  // What the rule comes to for the rows of one query.
  HOST_DEVICE RankWeightRule in_query(int32_t query) const {
    return tops ? RankWeightRule{.scale = scale * gain_unit(tops[query], false)} : *this;
  }

  // `value` is an entry of Ranking::values. Unsigned, since totals run on through all queries and
  // may wrap around.
  HOST_DEVICE uint64_t of(uint32_t value) const {
    const double weight = weights ? weights[value] * scale : scale;
    return static_cast<uint64_t>(static_cast<int64_t>(unweighted(value) * weight));
  }

  // The rule under which a row's mass is its whole weight.
  HOST_DEVICE RankWeightRule whole_rows() const {
    return {.kind = Mass::kOne, .scale = scale, .weights = weights};
  }

  HOST_DEVICE double unweighted(uint32_t value) const {
    if (kind == Mass::kOne) return 1;
    const float label = labels ? labels[value] : math::bit_cast<float>(value);
    if (kind == Mass::kLabel) return label;
    if (kind == Mass::kExponentialGain) return ndcg_gain<double>(label, true);
    if (kind == Mass::kIsClass) return label == static_cast<float>(parameter) ? 1 : 0;
    return code(label) >> parameter & 1;
  }
};

// Masses to be totalled, of single rows or of pairs.
struct WeightedItems {
  RankWeightRule rule;
  const uint32_t* values;
  bool paired = false;
  QueriesView queries = {};  // only for a rule with tops
  bool all_or_none = false;  // each mass is 0 or the rule's scale, so the totals may be packed

  HOST_DEVICE uint64_t operator[](int64_t item) const {
    if (rule.tops) {
      return rule.in_query(query_at(queries, static_cast<uint32_t>(item))).of(values[item]);
    }
    return paired ? rule.of(values[2 * item]) + rule.of(values[2 * item + 1])
                  : rule.of(values[item]);
  }
};

// Running totals. A GPU packs those of masses that are all 0 or `unit`: it keeps a bit for each
// position, and counts only the bits before each word of them.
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

struct RankedRows {
  QueriesView queries;
  uint32_t positions;
  Ranking ranking;
  Totals masses;

  HOST_DEVICE Range stretch(int32_t query) const {
    return {queries.starts[query], queries.starts[query + 1]};
  }
  HOST_DEVICE int64_t mass(Range of) const {
    return static_cast<int64_t>(masses[of.end] - masses[of.begin]);
  }
};

// Where a row goes so that its query's rows of mass 0 come before those of mass 1, each in order.
HOST_DEVICE int64_t split_position(const RankedRows& rows, Range query, uint32_t position) {
  return rows.mass({position, position + 1}) ? query.end - rows.mass({position, query.end})
                                             : position - rows.mass({query.begin, position});
}

}  // namespace isoboost
