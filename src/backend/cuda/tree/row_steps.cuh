// Takes a thread's rows one step down their tree. A pass is bound by instructions as much as by
// memory, so each stage is a loop without branches, and rare cases have loops of their own.
#pragma once

#include "backend/cuda/tree/growth.cuh"

namespace isoboost::gpu {

// Where a step finds its bins.
enum class StepKind {
  kBytes,    // in the ColumnCopy, which has only one-byte bins of numeric features
  kColumns,  // in any ColumnCopy
  kPage
};

// Trees so large that a node's number takes four bytes are too rare for a kind of their own.
inline bool takes_byte_steps(const Growth& growth) {
  const TrainingBins& bins = growth.job.bins;
  return growth.position_bytes < 4 && bins.columns.data && bins.categorical_count == 0 &&
         bins.columns.narrow == bins.page.features;
}

// The rows are of tree blockIdx.y, in quads that are `quad_step` rows apart. A quad beyond the end
// reads the first in its place.
template <class Position, StepKind kKind>
struct Steps {
  static constexpr int kRows = (kKind == StepKind::kPage ? 1 : 2) * kQuad;
  static constexpr int kBlocks = kKind == StepKind::kColumns ? 4 : 5;  // resident

  uint32_t first_row;
  uint32_t quad_step;
  uint32_t rows;
  Position* positions;
  uint32_t nodes[kRows];  // before the step, and then after it

  __device__ Steps(const Growth& growth, uint32_t first_row, uint32_t quad_step)
      : first_row(first_row),
        quad_step(quad_step),
        rows(static_cast<uint32_t>(growth.rows())),
        positions(static_cast<Position*>(growth.positions) + blockIdx.y * growth.padded_rows()) {}
  // Each block takes a run of rows.
  __device__ explicit Steps(const Growth& growth)
      : Steps(growth, blockIdx.x * kBlock * kRows + threadIdx.x * kQuad, kBlock * kQuad) {}

  template <class Work>
  __device__ static void each_row(Work work) {
#pragma unroll
    for (int i = 0; i < kRows; ++i) work(i);
  }
  // Passes each quad's first row, counted among the thread's.
  template <class Work>
  __device__ static void each_quad(Work work) {
#pragma unroll
    for (int i = 0; i < kRows; i += kQuad) work(i);
  }

  __device__ uint32_t row(int i) const { return first_row + i / kQuad * quad_step + i % kQuad; }
  __device__ bool exists(int i) const { return row(i) < rows; }

  // Follows read_positions. The warp waits between stages only so that the compiler queues all of a
  // stage's loads at once.
  __device__ void take(const Growth& growth) {
    const TrainingBins& bins = growth.job.bins;
    uint32_t found[kRows];
    each_row([&](int i) { found[i] = growth.split_columns[nodes[i]]; });
    __syncwarp();
    each_quad([&](int first) {
      const auto stride = static_cast<uint32_t>(bins.columns.stride);
      const uint32_t start = exists(first) ? row(first) : 0;
      const uint8_t* bytes = static_cast<const uint8_t*>(bins.columns.data) + start;
#pragma unroll
      for (int k = 0; k < kQuad; ++k) {
        uint32_t& column = found[first + k];
        if constexpr (kKind == StepKind::kBytes) {
          column = bytes[uint64_t{column} * stride + k];
        } else if constexpr (kKind == StepKind::kColumns) {
          const uint8_t* bin = bytes + uint64_t{column & ~kWideColumn} * stride + k;
          column =
              column & kWideColumn ? *reinterpret_cast<const uint16_t*>(bin + start + k) : *bin;
        } else {
          column = exists(first + k) ? bins.page.bin(row(first + k), column) : 0;
        }
      }
    });
    __syncwarp();
    each_row([&](int i) {
      Route route = growth.routes[nodes[i]];
      if (kKind != StepKind::kBytes && route.range == Route::kCategorical) {
        found[i] =
            math::bit_at(growth.right_bins + uint64_t{nodes[i]} * bins.category_words, found[i]);
        route.range = Route::packed({1, 1});
      }
      nodes[i] = route.child(found[i]);
    });
  }

  __device__ void write_positions() const {
    each_quad([&](int first) {
      Words words = {};
#pragma unroll
      for (int k = 0; k < kQuad; ++k)
        words.of[k / kInWord] += nodes[first + k] << k % kInWord * kBits;
      if (exists(first)) *reinterpret_cast<Words*>(positions + row(first)) = words;
    });
  }

  __device__ void read_positions(int32_t depth) {
    constexpr uint32_t kMask = Position(~0U);
    each_quad([&](int first) {
      Words words;
      for (uint32_t& word : words.of) word = blockIdx.y * (~0U / kMask);
      if (depth > 0 && exists(first))
        words = *reinterpret_cast<const Words*>(positions + row(first));
#pragma unroll
      for (int k = 0; k < kQuad; ++k) {
        nodes[first + k] = kBits == 8 ? __byte_perm(words.of[0], 0, 0x4440 | k)
                                      : words.of[k / kInWord] >> k % kInWord * kBits & kMask;
      }
    });
  }

 private:
  static constexpr int kBits = 8 * sizeof(Position), kInWord = 32 / kBits;
  struct alignas(Quad<Position>) Words {
    uint32_t of[sizeof(Position)];
  };
};

}  // namespace isoboost::gpu
