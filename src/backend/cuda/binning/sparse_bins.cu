// Cuts and bins of sparse values. As for dense ones, columns are sorted in batches, with a column's
// place in the batch above the value's key; here the columns differ in length.
#include <bit>

#include "backend/cuda/data/sparse.cuh"
#include "kernels/data/sparse_entries.h"

namespace isoboost::gpu {
namespace {

constexpr int64_t kSparseBatchKeys = 1 << 23;
constexpr uint32_t kNoPlace = 0xffffffffU;

// Some consecutive requests.
struct Batch {
  const ColumnRequest* requests;
  uint32_t first;  // its first request, counted among all
  uint32_t count;
  const uint32_t* key_starts;     // of each column among the sorted keys, then their end
  const uint32_t* answer_starts;  // the same among the answers
};

// Appends the keys of the batch's entries, in any order, with their rows' weights.
void gather_keys(const Gpu& gpu, SparseView view, CutWeights weights, const uint32_t* places,
                 Batch batch, uint32_t* cursor, uint64_t* keys, uint32_t* entry_weights) {
  for_each(gpu, view.entries, [=] __device__(int64_t i) {
    const uint32_t place = places[view.indices[i]] - batch.first;
    if (place >= batch.count) return;
    const uint32_t at = atomicAdd(cursor, 1U);  // which the compiler combines within a warp
    keys[at] = uint64_t{place} << 32 | batch.requests[place].key(view.values[i]);
    entry_weights[at] =
        weights.weights ? weights.at(line_of(view.starts, view.rows, static_cast<uint32_t>(i))) : 1;
  });
}

// For each sorted key and for their end, what it adds to the distinct values and to the weight.
void mark_keys(const Gpu& gpu, const uint64_t* keys, const uint32_t* entry_weights, int64_t size,
               uint64_t* distinct, uint64_t* weight) {
  for_each(gpu, size + 1, [=] __device__(int64_t i) {
    const bool present = i < size && static_cast<uint32_t>(keys[i]) != kMissingKey;
    distinct[i] = present && (i == 0 || keys[i] != keys[i - 1]);
    weight[i] = present ? entry_weights[i] : 0;
  });
}

// Writes each column's number of distinct values, and answers: those values if they are few enough,
// and otherwise quantiles. The two arrays of sums run over the keys before each.
void answer(const Gpu& gpu, Batch batch, int64_t answer_count, const uint64_t* keys,
            const uint64_t* distinct_before, const uint64_t* weight_before, uint32_t* counts,
            Quantile* answers) {
  for_each(gpu, answer_count, [=] __device__(int64_t item) {
    const uint32_t place = line_of(batch.answer_starts, batch.count, static_cast<uint32_t>(item));
    const int64_t index = item - batch.answer_starts[place];
    const int64_t begin = batch.key_starts[place], held = batch.key_starts[place + 1] - begin;
    const auto key = [&](int64_t i) { return static_cast<uint32_t>(keys[begin + i]); };
    const auto distinct_through = [&](int64_t i) {
      return static_cast<int64_t>(distinct_before[begin + i + 1] - distinct_before[begin]);
    };
    const auto weight_through = [&](int64_t i) {
      return static_cast<int64_t>(weight_before[begin + i + 1] - weight_before[begin]);
    };
    const int64_t distinct = distinct_through(held - 1);
    const int64_t limit = batch.requests[place].max_values;
    if (index == 0) counts[place] = static_cast<uint32_t>(distinct);
    Quantile found = {0, 0};
    if (distinct > batch.requests[place].max_distinct() && index < limit) {
      const int64_t size =
          math::partition_point(held, [&](int64_t i) { return key(i) != kMissingKey; });
      found = pick_quantile(size, key, weight_through, index, limit);
    } else if (index < distinct) {
      found.value = math::from_ordered_key(key(
          math::partition_point(held, [&](int64_t i) { return distinct_through(i) <= index; })));
    }
    answers[item] = found;
  });
}

// `batch` lacks its starts, and `requests` and `counts` are its own, on the host.
void summarise_batch(CudaBackend& backend, const SparseView& view, CutWeights weights,
                     const uint32_t* places, Batch batch, std::span<const ColumnRequest> requests,
                     std::span<const uint32_t> counts, std::vector<ColumnSummary>& summaries) {
  const Gpu& gpu = backend.gpu();
  std::vector<uint32_t> key_starts = {0}, answer_starts = {0};
  for (uint32_t i = 0; i < batch.count; ++i) {
    key_starts.push_back(key_starts.back() + counts[i]);
    answer_starts.push_back(answer_starts.back() +
                            std::clamp(requests[i].max_distinct(), 1U, counts[i]));
  }
  const auto key_starts_there = upload(backend, key_starts);
  const auto answer_starts_there = upload(backend, answer_starts);
  batch.key_starts = key_starts_there.data();
  batch.answer_starts = answer_starts_there.data();

  const int64_t size = key_starts.back();
  Buffer<uint64_t> keys(backend, size);
  Buffer<uint32_t> entry_weights(backend, size);
  const auto cursor = zeroed<uint32_t>(backend, 1);
  gather_keys(gpu, view, weights, places, batch, cursor.data(), keys.data(), entry_weights.data());
  sort_pairs(backend, keys, entry_weights, 32 + static_cast<int>(std::bit_width(batch.count - 1)));
  const Buffer<uint64_t> distinct(backend, size + 1), weight(backend, size + 1);
  mark_keys(gpu, keys.data(), entry_weights.data(), size, distinct.data(), weight.data());
  Scratch scratch(backend);
  backend.exclusive_scan(distinct.data(), size + 1, scratch);
  backend.exclusive_scan(weight.data(), size + 1, scratch);
  const Buffer<uint32_t> found(backend, batch.count);
  const Buffer<Quantile> answers(backend, answer_starts.back());
  answer(gpu, batch, answer_starts.back(), keys.data(), distinct.data(), weight.data(),
         found.data(), answers.data());

  const auto host_found = download(found);
  const auto host_answers = download(answers);
  for (uint32_t i = 0; i < batch.count; ++i) {
    ColumnSummary& summary = summaries.emplace_back();
    const Quantile* own = host_answers.data() + answer_starts[i];
    summary.complete = host_found[i] <= requests[i].max_distinct();
    if (summary.complete) {
      for (uint32_t k = 0; k < host_found[i]; ++k) summary.distinct.push_back(own[k].value);
    } else if (!requests[i].categorical) {
      summary.quantiles.assign(own, own + requests[i].max_values);
    }
  }
}

// Counts one entry in every `stride`.
void count_bins(const Gpu& gpu, BinPage page, int64_t stride, uint32_t* counts) {
  for_each(gpu, page.entries / stride, [=] __device__(int64_t i) {
    // The place within each stride varies, or rows of one length would always show the same column.
    const int64_t place = (static_cast<uint32_t>(i) * 0x9e3779b1U >> 12) % stride;
    atomicAdd(counts + page.sparse_bins()[i * stride + place], 1U);
  });
}

}  // namespace

std::vector<ColumnProfile> CudaBackend::profile_columns(const SparseView& view) {
  const Buffer<ColumnProfile> profiles = zeroed<ColumnProfile>(*this, view.columns);
  for_each(gpu_, view.entries, [=, out = profiles.data()] __device__(int64_t i) {
    ColumnProfile& own = out[view.indices[i]];
    const uint32_t key = math::ordered_key(view.values[i]);
    atomicAdd(&own.count, 1U);
    // Once the range is seen to hold the key, no more atomics queue up for it.
    if (key > __ldcg(&own.highest_key)) atomicMax(&own.highest_key, key);
    if (~key > __ldcg(&own.inverse_of_lowest_key)) atomicMax(&own.inverse_of_lowest_key, ~key);
    if (view.values[i] == 0 && !__ldcg(&own.has_zero)) atomicMax(&own.has_zero, 1U);
  });
  return download(profiles);
}

std::vector<ColumnSummary> CudaBackend::summarise_entries(const SparseView& view,
                                                          CutWeights weights,
                                                          std::span<const ColumnRequest> requests,
                                                          std::span<const uint32_t> counts) {
  std::vector<uint32_t> host_places(view.columns, kNoPlace);
  for (uint32_t i = 0; i < requests.size(); ++i) host_places[requests[i].column] = i;
  const auto places = upload(*this, host_places);
  const auto on_gpu = upload(*this, std::vector(requests.begin(), requests.end()));
  std::vector<ColumnSummary> summaries;
  for (uint32_t first = 0, end = 0; first < requests.size(); first = end) {
    int64_t size = counts[end++];
    while (end < requests.size() && size + counts[end] <= kSparseBatchKeys) size += counts[end++];
    const uint32_t count = end - first;
    summarise_batch(*this, view, weights, places.data(), {on_gpu.data() + first, first, count},
                    requests.subspan(first, count), counts.subspan(first, count), summaries);
  }
  return summaries;
}

// The buckets must go to the host anyway, and those of sparse columns are about as large as their
// entries. So the entries go there, and the CPU counts them.
std::vector<ColumnBuckets> CudaBackend::count_entry_buckets(
    const SparseView& view, CutWeights weights, std::span<const BucketRequest> requests) {
  const auto starts = download(*this, view.starts, view.rows + 1);
  const auto indices = download(*this, view.indices, view.entries);
  const auto values = download(*this, view.values, view.entries);
  const auto row_weights = download(*this, weights.weights, weights.weights ? view.rows : 0);
  if (weights.weights) weights.weights = row_weights.data();
  return open_cpu(0)->count_entry_buckets(
      {starts.data(), indices.data(), values.data(), view.rows, view.columns, view.entries},
      weights, requests);
}

void CudaBackend::bin_entries(const SparseView& view, const BinPage& out) {
  for_each(gpu_, view.entries, [=] __device__(int64_t i) {
    static_cast<uint32_t*>(out.data)[i] = global_bin(out, view.indices[i], view.values[i]);
  });
}

// The HotBins, chosen from a sample. Which they are cannot change a sum.
Buffer<std::byte> CudaBackend::index_entries(const BinPage& page, uint32_t total_bins,
                                             Memory& /*storage*/) {
  constexpr int64_t kSampleEntries = 1 << 22;
  const Buffer<uint32_t> sample = zeroed<uint32_t>(*this, total_bins);
  count_bins(gpu_, page, page.entries / kSampleEntries + 1, sample.data());
  const std::vector<uint32_t> counts = download(sample);
  const auto count_of = [&](uint32_t bin) { return bin == HotBins::kNone ? 0 : counts[bin]; };
  HotBins hot;
  std::fill_n(hot.bins, HotBins::kPlaces, uint32_t{HotBins::kNone});
  for (uint32_t bin = 0; bin < total_bins; ++bin) {
    uint32_t* bucket = hot.bins + HotBins::first_place(bin);
    uint32_t& colder = bucket[count_of(bucket[1]) < count_of(bucket[0])];
    if (counts[bin] > count_of(colder)) colder = bin;
  }
  Buffer<std::byte> index(*this, sizeof(hot));
  transfer(index.data(), &hot, sizeof(hot));
  return index;
}

}  // namespace isoboost::gpu
