// Summarises a column in a bounded number of buckets, which merge exactly across batches and
// shards.
//
// A key is the math::ordered_key of a value. Within each of some ranges of keys, those whose
// offsets from the range's start agree in their leading `depth` bits form a bucket. The depth is as
// great as the limit on buckets allows, so a column of few distinct values has a bucket for each.
#pragma once

#include <vector>

#include "kernels/binning/quantile.h"

namespace isoboost {

struct KeyRange {
  uint32_t low;
  uint32_t high;  // included, and above `low`
};

struct KeyBucket {
  uint32_t low;  // the least and the greatest key that occur
  uint32_t high;
  int64_t weight;  // of the rows whose keys are in the bucket

  bool is_one_value() const { return low == high; }
};

constexpr int32_t kFullDepth = 32;

HOST_DEVICE int32_t leading_zeros(uint32_t nonzero) {
#ifdef __CUDA_ARCH__
  return __clz(static_cast<int>(nonzero));
#else
  return __builtin_clz(nonzero);
#endif
}

// The least depth at which `key` and `next` fall in different buckets, or kFullDepth + 1 if they
// are equal. `key` must be in the range, and `next` no lower than `key`.
HOST_DEVICE int32_t parting_depth(KeyRange range, uint32_t key, uint32_t next) {
  if (next > range.high) return 0;
  if (next == key) return kFullDepth + 1;
  return 1 + leading_zeros((key - range.low) ^ (next - range.low)) -
         leading_zeros(range.high - range.low);
}

// A column to count in buckets.
struct BucketRequest {
  int32_t column;
  bool categorical;
  int32_t depth;           // the greatest that is of use
  uint32_t most_buckets;   // at least two for each range
  const KeyRange* ranges;  // at least one; rising and disjoint
  uint32_t range_count;

  // The last range that starts at or below the key, or else the first. It does not branch.
  HOST_DEVICE KeyRange range_of(uint32_t key) const {
    uint32_t at = 0;
    for (uint32_t span = range_count; span > 1;) {
      const uint32_t half = span / 2;
      at += half & -uint32_t{ranges[at + half].low <= key};
      span -= half;
    }
    return ranges[at];
  }

  // The value's key, or kMissingKey if the value is missing or outside the ranges.
  HOST_DEVICE uint32_t key(float value) const {
    const uint32_t found = ColumnRequest{column, 0, categorical}.key(value);
    const KeyRange range = range_of(found);
    return found | -uint32_t{found - range.low > range.high - range.low};
  }

  // The greatest depth, up to `depth`, that gives at most `most_buckets` buckets. partings[d] is
  // the number of neighbouring sorted keys whose parting_depth is d.
  template <class Count>
  HOST_DEVICE int32_t fitting_depth(const Count* partings) const {
    int64_t buckets = 1 + static_cast<int64_t>(partings[0]);
    int32_t fits = 0;
    while (fits < depth && (buckets += partings[fits + 1]) <= most_buckets) ++fits;
    return fits;
  }
};

// A column's non-empty buckets in rising order, and the depth at which they were formed.
struct ColumnBuckets {
  int32_t depth = kFullDepth;
  std::vector<KeyBucket> buckets;
};

// Merges neighbouring buckets until they fit the request. bucket_at(i) gives each of `size`
// buckets, which must be sorted by `low` and formed at the request's depth or a greater one.
template <class BucketAt>
ColumnBuckets join_buckets(const BucketRequest& request, size_t size, BucketAt bucket_at) {
  const auto for_each_pair = [&](auto visit) {
    const KeyRange* range = request.ranges;
    for (size_t i = 1; i < size; ++i) {
      const uint32_t key = bucket_at(i - 1).low;
      while (range->high < key) ++range;
      visit(i, parting_depth(*range, key, bucket_at(i).low));
    }
  };
  int64_t partings[kFullDepth + 2] = {};
  for_each_pair([&](size_t /*i*/, int32_t depth) { ++partings[depth]; });
  ColumnBuckets joined = {request.fitting_depth(partings), {}};
  if (size == 0) return joined;
  int64_t count = 1;
  for (int32_t depth = 0; depth <= joined.depth; ++depth) count += partings[depth];
  joined.buckets.resize(count);
  KeyBucket* last = joined.buckets.data();
  *last = bucket_at(0);
  for_each_pair([&](size_t i, int32_t depth) {
    const KeyBucket bucket = bucket_at(i);
    if (depth <= joined.depth) {
      *++last = bucket;
    } else {
      last->high = math::max(last->high, bucket.high);
      last->weight += bucket.weight;
    }
  });
  return joined;
}

}  // namespace isoboost
