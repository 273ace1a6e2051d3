// What the files for sparse rows share.
#pragma once

#include "backend/cuda/cuda_backend.cuh"

namespace isoboost::gpu {

// sparse_input.cu. A stable sort of pairs by the low bits of their keys. It may replace the
// buffers.
void sort_pairs(CudaBackend& backend, Buffer<uint64_t>& keys, Buffer<uint32_t>& values, int bits);

// The most frequent bins, which a block sums in shared memory: on the few addresses of a feature
// that most rows have, global atomics would queue. A bin may take either place of its bucket.
struct HotBins {
  static constexpr uint32_t kBuckets = 1024;
  static constexpr uint32_t kPlaces = 2 * kBuckets;
  static constexpr uint32_t kNone = 0xffffffffU;

  alignas(8) uint32_t bins[kPlaces];

  // A multiplicative hash, which spreads evenly spaced bins evenly.
  __host__ __device__ static uint32_t first_place(uint32_t bin) {
    static_assert(kBuckets == 1 << 10);
    return 2 * (bin * 0x9e3779b1U >> 22);
  }
};

struct Growth;

// sparse_histogram.cu. As build_histograms.
void build_sparse_histograms(CudaBackend& backend, const Growth& growth, const NodeBatch& batch,
                             Scratch& scratch);

}  // namespace isoboost::gpu
