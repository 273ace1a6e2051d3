// Hands out numbered tasks so that each thread takes neighbours, and the same ones in every pass.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <vector>

namespace isoboost {

// Each seat starts with an equal run of the tasks, of which there are fewer than 2^32. One that has
// none left takes the later half of another's.
class TaskQueue {
 public:
  TaskQueue(int seats, int64_t tasks) : seats_(seats) {
    const auto start = [&](int seat) { return static_cast<uint32_t>(tasks * seat / seats); };
    for (int seat = 0; seat < seats; ++seat) {
      seats_[seat].left.store({start(seat), start(seat + 1)}, std::memory_order_relaxed);
    }
  }

  // One thread at a time may use a seat.
  std::optional<uint32_t> next(int seat) {
    std::atomic<Range>& own = seats_[seat].left;
    for (Range seen = own; seen.begin < seen.end;) {
      if (own.compare_exchange_weak(seen, {seen.begin + 1, seen.end})) return seen.begin;
    }
    for (size_t step = 1; step < seats_.size(); ++step) {
      std::atomic<Range>& other = seats_[(seat + step) % seats_.size()].left;
      for (Range seen = other; seen.begin < seen.end;) {
        const uint32_t middle = seen.begin + (seen.end - seen.begin) / 2;
        if (!other.compare_exchange_weak(seen, {seen.begin, middle})) continue;
        own = Range{middle + 1, seen.end};
        return middle;
      }
    }
    return std::nullopt;
  }

 private:
  struct alignas(8) Range {
    uint32_t begin;
    uint32_t end;
  };
  struct alignas(128) Seat {  // CPUs fetch cache lines in pairs
    std::atomic<Range> left;
  };

  std::vector<Seat> seats_;
};

}  // namespace isoboost
