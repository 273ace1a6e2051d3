// Sums and maxima across shards. Every shard makes the same calls in the same order.
#pragma once

#include "base/memory.h"

namespace isoboost {

class Collective {
 public:
  virtual ~Collective() = default;

  virtual int shards() const = 0;
  // Replaces values in the given memory by their sums over all shards.
  virtual void sum(Memory& memory, std::span<int64_t> values) = 0;
  // The same for values on the host.
  virtual void sum(std::span<int64_t> values) = 0;
  virtual uint64_t max(uint64_t value) = 0;
};

class OneShard final : public Collective {
 public:
  int shards() const override { return 1; }
  void sum(Memory& /*memory*/, std::span<int64_t> /*values*/) override {}
  void sum(std::span<int64_t> /*values*/) override {}
  uint64_t max(uint64_t value) override { return value; }
};

}  // namespace isoboost
