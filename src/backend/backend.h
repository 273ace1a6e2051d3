// What a device supplies: its memory, and a few coarse operations for each topic. backend/cpu and
// backend/cuda implement them in files of matching names, with equal results.
//
// Pointers and views refer to the back end's own memory. On a GPU an operation only queues work on
// the back end's stream, unless it returns a value to the host.
#pragma once

#include <functional>
#include <string>

#include "backend/binning_ops.h"
#include "backend/data_ops.h"
#include "backend/metric_ops.h"
#include "backend/objective_ops.h"
#include "backend/predict_ops.h"
#include "backend/tree_ops.h"
#include "base/memory.h"

namespace isoboost {

class Backend : public Memory,
                public DataOps,
                public BinningOps,
                public ObjectiveOps,
                public MetricOps,
                public TreeOps,
                public PredictOps {
 public:
  // Copies to the memory of a back end of the same kind, without waiting. The copy follows the work
  // queued on both, and precedes their later work.
  virtual void send(Backend& target, void* to, const void* from, size_t bytes) = 0;
  virtual void add_integers(int64_t* totals, const int64_t* terms, int64_t count) = 0;
  // For other libraries: makes this the thread's device during a call; gives its cudaStream_t.
  virtual void while_current(const std::function<void()>& work) { work(); }
  virtual uintptr_t stream() const { return 0; }
};

// `threads` of 0 or less means all cores.
std::shared_ptr<Backend> open_cpu(int threads);

// The rest comes from backend/cuda, or from its stand-in where the build has no CUDA.
bool built_with_cuda();

struct GpuCensus {
  int count;
  std::string reason;  // why the count is 0
};
GpuCensus count_gpus();

// A GPU has one back end, which lives while anything uses it. Throws DeviceError if it is
// unusable.
std::shared_ptr<Backend> open_gpu(int ordinal);

// Page-locked host memory, which that GPU's kernels read and write in place, over the bus. Its
// device() is the GPU's, and its operations are ordered on the GPU's stream.
std::shared_ptr<Memory> open_pinned(int ordinal);

// The GPU that holds this address, or the CPU if none does.
Device device_holding(const void* address);

inline std::shared_ptr<Backend> open_backend(Device device, int threads) {
  return device.is_cpu() ? open_cpu(threads) : open_gpu(device.ordinal);
}

}  // namespace isoboost
