// NCCL, which is loaded on first use and may be absent.
#pragma once

#include <array>
#include <atomic>
#include <mutex>

#include "backend/backend.h"

namespace isoboost {

// Such as "2.27.5"; empty if NCCL cannot be loaded.
std::string nccl_version();

// Whether to sum by NCCL among so many GPUs. ISOBOOST_NCCL=0 says never. ISOBOOST_NCCL=1 says
// always, even for one GPU, and then it is an error if NCCL is absent.
bool wants_nccl(int gpus);
bool nccl_is_forced();

// Values that are to be summed, in one back end's memory.
struct ReduceBuffer {
  Backend* backend;
  std::span<int64_t> values;
};

// The ranks of one communicator that live in this process.
class Nccl {
 public:
  using Id = std::array<char, 128>;

  // For these GPUs, which must differ. Starting takes seconds, so it lasts as long as the process.
  static Nccl& of_gpus(const std::vector<int>& gpus);

  // One process makes an id, and all use it to join.
  static Id make_id();
  Nccl(Backend& gpu, const Id& id, int rank, int ranks);
  ~Nccl() { abort(); }
  Nccl(const Nccl&) = delete;
  Nccl& operator=(const Nccl&) = delete;

  // Queues the sum. There is a buffer for each of this process's ranks, in their order.
  void all_reduce(std::span<const ReduceBuffer> buffers);
  // Frees the GPUs from waiting for a rank that will never come. Any thread may call it.
  void abort();

 private:
  explicit Nccl(const std::vector<int>& gpus);

  std::timed_mutex in_call_;
  std::vector<void*> ranks_;
  std::atomic<bool> aborted_ = false;
};

}  // namespace isoboost
