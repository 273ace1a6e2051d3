// The four features that a lane reads of each row, and their accumulators in shared memory.
#pragma once

#include <type_traits>

#include "backend/cuda/tree/shared_sums.cuh"

namespace isoboost::gpu {

// Keeps a value in a register, where the compiler would work it out again for every row.
template <class T>
__device__ T held(T value) {
  if constexpr (sizeof(T) == 8) {
    asm("" : "+l"(value));
  } else {
    asm("" : "+r"(value));
  }
  return value;
}

template <class Bin>
class LaneBins {
 public:
  using Word = std::conditional_t<sizeof(Bin) == 1, uint32_t, uint64_t>;

  struct Accumulators {
    SharedWord of[kLaneFeatures];
  };

  // `own` is the first feature's. The lanes of a warp spread over `columns` of the accumulators.
  __device__ LaneBins(BinColumn own, uint32_t* accumulators, int columns)
      : words_(held(own.data)),
        row_bytes_(own.step),
        shift_(own.shift),
        mask_(own.bits == 4 ? 0x0f0f0f0f : ~0U) {
#pragma unroll
    for (int k = 0; k < kLaneFeatures; ++k) {
      const uint32_t place = (k + lane_id() / 8) % kLaneFeatures;
      const uint32_t column = (lane_id() * kLaneFeatures & (columns - 1)) + place;
      places_[k] = held(sizeof(Bin) == 1 ? 0x4440 | place : 0x10 + 0x22 * place);
      columns_[k] = {held(SharedWord::at(accumulators + column).address)};
    }
  }

  __device__ Word load(uint32_t row) const {
    return __ldg(reinterpret_cast<const Word*>(words_ + uint64_t{row} * row_bytes_));
  }

  // In the lane's rotated order.
  __device__ uint32_t bin(Word bins, int k) const {
    if constexpr (sizeof(Bin) == 1) return __byte_perm(bins >> shift_ & mask_, 0, places_[k]);
    return __byte_perm(bins, uint64_t{bins} >> 32, places_[k]) & 0xffff;
  }

  // `offset` is in bytes.
  template <class Layout>
  __device__ Accumulators accumulators(Word bins, const Layout& layout, uint32_t offset = 0) const {
    Accumulators own;
    for (int k = 0; k < kLaneFeatures; ++k) {
      const uint32_t kept = sizeof(Bin) == 1 ? bin(bins, k) : min(bin(bins, k), layout.window);
      own.of[k] = SharedWord{columns_[k].address + offset} + kept * layout.columns;
    }
    return own;
  }

 private:
  const uint8_t* words_;
  uint32_t row_bytes_;
  uint32_t shift_;
  uint32_t mask_;
  uint32_t places_[kLaneFeatures];  // as __byte_perm selects them
  SharedWord columns_[kLaneFeatures];
};

}  // namespace isoboost::gpu
