// Sums the first ranks of each query in one kernel, which sorts only keys and writes no ranking.
#include "backend/cuda/cuda_backend.cuh"
#include "backend/cuda/runtime/warp_sort.cuh"

namespace isoboost::gpu {
namespace {

constexpr int kTopBlock = 128;

// The first 32 * kItems ranks of one query, in shared memory. A warp calls each function together.
template <int kItems>
class TopRanks {
 public:
  // Returns the key of the last of the first `depth` ranks.
  __device__ uint32_t find_keys(const RankInput& input, Range query, uint32_t depth) {
    uint32_t least[kItems], more[kItems];
    read_keys(input, query, least);
    warp_sort(least);
    for (query.begin += kRanks; query.begin < query.end; query.begin += kRanks) {
      const uint32_t bound = __shfl_sync(kAllLanes, least[kItems - 1],
                                         math::max<int>(0, depth - 1 - (kRanks - kWarp)));
      if (__any_sync(kAllLanes, read_keys(input, query, more) < bound)) {
        warp_keep_least(least, more);
      }
    }
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const int rank = i * kWarp + lane_id();
      keys_[rank] = least[i];
      sizes_[rank] = low_gains_[rank] = high_gains_[rank] = 0;
    }
    __syncwarp();
    return keys_[depth - 1];
  }

  // Counts each row up to `last_key` at its tie's first rank. Its gain goes there too if ties are
  // merged, and otherwise to its own rank.
  __device__ void add_rows(const RankInput& input, Range query, uint32_t last_key,
                           const GainRule& rule, bool merge_ties) {
    for (; query.begin < query.end; query.begin += kWarp) {
      const uint32_t position = query.begin + lane_id();
      const uint32_t key = position < query.end ? input.key(position) : kNoKey;
      const bool leads = key <= last_key;
      if (!__any_sync(kAllLanes, leads)) continue;
      const uint32_t first = first_rank(key);
      uint32_t rank = first;
      if (!merge_ties) {
        const uint32_t lower_lanes = (1U << lane_id()) - 1;
        rank += sizes_[first] + __popc(__match_any_sync(kAllLanes, key) & lower_lanes);
        __syncwarp();
      }
      if (leads) atomicAdd(&sizes_[first], 1);
      if (leads && rank < kRanks) {
        add_in_halves(&low_gains_[rank], &high_gains_[rank], rule.of(input.value(position)));
      }
      __syncwarp();
    }
  }

  template <RankTerm kTerm>
  __device__ LongSum sum(const RankSum& wanted, uint32_t depth, double scale) const {
    LongSum own;
    int64_t earlier = 0;
    for (uint32_t rank = lane_id(); rank - lane_id() < depth; rank += kWarp) {
      const int64_t so_far = earlier + warp_running_sum(gain(rank));
      earlier = __shfl_sync(kAllLanes, so_far, kWarp - 1);
      if (rank >= depth) continue;
      const uint32_t first = wanted.merge_ties ? first_rank(keys_[rank]) : rank;
      const TiedRank at = {rank, rank - first, wanted.merge_ties ? sizes_[first] : 1,
                           wanted.unscaled(gain(first)), wanted.unscaled(so_far - gain(first))};
      own.add(term_of_rank<kTerm>(at) * scale);
    }
    return {warp_sum(own.high), warp_sum(own.low)};
  }

  __device__ bool has_nan() const { return keys_[0] == kNanKey; }

 private:
  static constexpr uint32_t kRanks = kItems * kWarp;

  // Of the first positions. Returns the lane's least.
  __device__ static uint32_t read_keys(const RankInput& input, Range from,
                                       uint32_t (&keys)[kItems]) {
    uint32_t least = kNoKey;
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const uint32_t position = from.begin + i * kWarp + lane_id();
      keys[i] = position < from.end ? input.key(position) : kNoKey;
      least = math::min(least, keys[i]);
    }
    return least;
  }

  // The last rank, for a key that follows all of these.
  __device__ uint32_t first_rank(uint32_t key) const {
    uint32_t rank = 0;
#pragma unroll
    for (uint32_t step = kRanks / 2; step > 0; step /= 2) {
      if (keys_[rank + step - 1] < key) rank += step;
    }
    return rank;
  }

  __device__ int64_t gain(uint32_t rank) const {
    return joined_halves(low_gains_[rank], high_gains_[rank]);
  }

  uint32_t keys_[kRanks];
  uint32_t sizes_[kRanks];
  uint32_t low_gains_[kRanks];
  uint32_t high_gains_[kRanks];
};

// Mapping:  one warp for each query.
// Requires: the cut-off is at most 32 * kItems.
// Result:   the same terms as sum_tiles adds along a whole ranking.
template <RankTerm kTerm, int kItems>
__global__ void __launch_bounds__(kTopBlock)
    sum_top_k_kernel(RankInput input, RankSum wanted, QuerySum* sums) {
  __shared__ TopRanks<kItems> per_warp[kTopBlock / kWarp];
  if (first_item() / kWarp >= input.queries.count) return;
  const auto number = static_cast<int32_t>(first_item() / kWarp);
  const Range query = {input.queries.starts[number], input.queries.starts[number + 1]};
  const uint32_t depth = math::min(query.size(), wanted.cutoff);
  TopRanks<kItems>& top_k = per_warp[threadIdx.x / kWarp];

  const uint32_t last_key = top_k.find_keys(input, query, depth);
  top_k.add_rows(input, query, last_key, wanted.rule.in_query(number), wanted.merge_ties);
  const double scale = wanted.rank_scale(number);
  const LongSum sum = top_k.template sum<kTerm>(wanted, depth, scale);
  if (lane_id() == 0) sums[number] = {sum, rank_divisor(kTerm, depth) * scale, top_k.has_nan()};
}

}  // namespace

void CudaBackend::sum_top_ranks(const RankInput& input, const RankSum& wanted, QuerySum* sums,
                                Scratch& /*scratch*/) {
  const Shape shape = {dim3(math::ceil_div(input.queries.count, kTopBlock / kWarp)), kTopBlock};
  visit_rank_term(wanted.term, [&](auto term) {
    constexpr RankTerm kTerm = decltype(term)::value;
    if constexpr (is_of_ranks(kTerm)) {
      const auto kernel = wanted.cutoff <= kWarp ? sum_top_k_kernel<kTerm, 1>
                                                 : sum_top_k_kernel<kTerm, kLargestTopK / kWarp>;
      launch(gpu_, kernel, shape, input, wanted, sums);
    }
  });
}

}  // namespace isoboost::gpu
