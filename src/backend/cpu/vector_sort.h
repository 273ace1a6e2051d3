// A bitonic network over vectors of integers. It never branches on the data.
#pragma once

#include <algorithm>
#include <bit>

#include "math/basics.h"

namespace isoboost::cpu {

// Each lane holds a run of consecutive ranks, so that most steps compare whole vectors and few
// cross lanes. For use within a VECTORISED function.
template <uint32_t kMost>
class VectorSort {
 public:
  // Sorts `size` values, at most kMost, which write(values) supplies.
  template <class Write>
  VectorSort(uint32_t size, Write write)
      : count_(std::max(kHeld, std::bit_ceil(math::ceil_div(size, kLanes)))) {
    std::fill_n(values(), count_ * kLanes, UINT32_MAX);
    write(values());
    for (uint32_t i = 0; i < count_; i += kHeld) sort_held(vectors_ + i);
    for (uint32_t run = 2 * kHeld; run <= count_; run *= 2) {
      for (Vector* first = vectors_; first < vectors_ + count_; first += run) {
        for (uint32_t i = 0; i < run / 2; ++i) order(first[i], first[run - 1 - i]);
      }
      merge_runs(run / 2);
    }
    merge_lanes<2>();
    merge_lanes<4>();
    merge_lanes<8>();
  }

  uint32_t operator[](uint32_t rank) {
    return values()[(rank & (count_ - 1)) * kLanes + (rank >> std::countr_zero(count_))];
  }

  // Calls visit(rank, value) for the first `size` ranks.
  template <class Visit>
  void visit(size_t size, Visit visit) {
    const size_t run = count_;
    for (size_t lane = 0, rank = 0; rank < size; ++lane) {
      const uint32_t* value = values() + lane;
      for (const size_t end = std::min(size, rank + run); rank < end; ++rank, value += kLanes) {
        visit(rank, *value);
      }
    }
  }

 private:
  static constexpr uint32_t kLanes = 8;
  static constexpr uint32_t kHeld = 8;  // vectors that stay in registers for several steps
  using Vector = uint32_t __attribute__((vector_size(kLanes * sizeof(uint32_t))));

  uint32_t* values() { return reinterpret_cast<uint32_t*>(vectors_); }

  static void order(Vector& low, Vector& high) {
    const Vector a = low, b = high;
    low = a < b ? a : b;
    high = a < b ? b : a;
  }

  // Orders each of kHeld vectors with the one whose number differs in these bits.
  template <uint32_t... kBits>
  static void order_held(Vector* vectors) {
    Vector held[kHeld];
#pragma GCC unroll 8
    for (uint32_t i = 0; i < kHeld; ++i) held[i] = vectors[i];
    const auto step = [&](uint32_t bits) {
#pragma GCC unroll 8
      for (uint32_t i = 0; i < kHeld; ++i) {
        if (i < (i ^ bits)) order(held[i], held[i ^ bits]);
      }
    };
    (step(kBits), ...);
#pragma GCC unroll 8
    for (uint32_t i = 0; i < kHeld; ++i) vectors[i] = held[i];
  }
  static void sort_held(Vector* vectors) { order_held<1, 3, 1, 7, 2, 1>(vectors); }

  // Within each lane, sorts every run of this length, which must be bitonic.
  void merge_runs(uint32_t run) {
    for (uint32_t apart = run / 2; apart >= kHeld; apart /= 2) {
      for (Vector* first = vectors_; first < vectors_ + count_; first += 2 * apart) {
        for (uint32_t i = 0; i < apart; ++i) order(first[i], first[i + apart]);
      }
    }
    for (uint32_t i = 0; i < count_; i += kHeld) order_held<4, 2, 1>(vectors_ + i);
  }

  // Orders each lane of `a` with the lane of `b` whose number differs in these bits. The lower
  // lane gets the lesser value.
  template <int kBits, int... kLane>
  static void order_across(Vector& a, Vector& b, std::integer_sequence<int, kLane...> /*lanes*/) {
    Vector low = a, high = __builtin_shufflevector(b, b, (kLane ^ kBits)...);
    order(low, high);
    a = __builtin_shufflevector(low, high, (kLane < (kLane ^ kBits) ? kLane : kLane + kLanes)...);
    const Vector rest =
        __builtin_shufflevector(high, low, (kLane < (kLane ^ kBits) ? kLane : kLane + kLanes)...);
    if (&a != &b) b = __builtin_shufflevector(rest, rest, (kLane ^ kBits)...);
  }

  // Merges the two sorted halves of each group of this many lanes.
  template <int kGroup>
  void merge_lanes() {
    constexpr std::make_integer_sequence<int, kLanes> kEach;
    for (uint32_t i = 0; i < count_ / 2; ++i) {
      Vector a = vectors_[i], b = vectors_[count_ - 1 - i];
      order_across<kGroup - 1>(a, b, kEach);
      for (Vector* own : {&a, &b}) {
        if constexpr (kGroup > 4) order_across<2>(*own, *own, kEach);
        if constexpr (kGroup > 2) order_across<1>(*own, *own, kEach);
      }
      vectors_[i] = a;
      vectors_[count_ - 1 - i] = b;
    }
    merge_runs(count_);
  }

  // The baseline would align them to less than the wider variants assume.
  alignas(sizeof(Vector)) Vector vectors_[kMost / kLanes];
  uint32_t count_;
};

}  // namespace isoboost::cpu
