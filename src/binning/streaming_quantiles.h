// The cuts of rows that are never all in one place, found in passes over batches on each shard.
//
// A pass counts each column in buckets (kernels/binning/key_ranges.h). make_cuts then runs on the
// buckets as if each were one value. If every bucket that it picked is one value, its result is
// exact. If not, the next pass splits the others.
#pragma once

#include <optional>

#include "binning/cuts.h"
#include "collective/collective.h"

namespace isoboost {

class StreamingQuantiles {
 public:
  // Ready for the first pass. With `lent` cuts, only categorical columns are read.
  StreamingQuantiles(const Schema& schema, int32_t columns, int32_t max_bin, bool lent,
                     int threads);

  // One batch of the pass, with the scale of its CutWeights.
  void add(Backend& backend, const RowSource& values, const CountedRows& counted, double scale);
  // Merges the pass across shards. Afterwards all hold the same buckets.
  void end_pass(Collective& shards);
  // Drops what is known of a column, whose codes or weights have turned out to be others.
  void forget(int32_t column);

  // What make_cuts gives on all the rows, or nothing if that takes another pass.
  std::optional<Cuts> cuts(const std::vector<uint32_t>& flags, const Schema& schema,
                           int32_t max_bin, const CutsReference& reference);

 private:
  struct Column {
    bool categorical = false;
    std::optional<std::vector<KeyBucket>> known;  // all its values, in rising order
    std::vector<KeyRange> wanted;                 // the known buckets that the pass splits
    ColumnBuckets found;                          // by the pass so far
    size_t joined = 0;                            // the found buckets that are sorted and distinct
  };

  static ColumnSummary summarise(Column& column, const ColumnRequest& request);
  void plan_pass();
  void take(size_t request, std::span<const KeyBucket> buckets, int32_t depth);
  void join(size_t request);
  void merge_shards(Collective& shards);

  int32_t max_bin_;
  int threads_;
  std::vector<Column> columns_;
  std::vector<BucketRequest> requests_;  // of the pass, with their ranges on the host
};

// Gives each shard the ColumnFlags of all.
void merge_flags(Collective& shards, std::vector<uint32_t>& flags);

// weight_scale for the weights of all shards, given the magnitudes of this one's.
double merged_weight_scale(Collective& shards, Magnitudes weights, bool has_rows);

// make_cuts for the rows of all shards together. Their schemas must agree.
Cuts make_cuts(Backend& backend, Collective& shards, const RowSource& values, const Schema& schema,
               const float* weights, int32_t max_bin);

}  // namespace isoboost
