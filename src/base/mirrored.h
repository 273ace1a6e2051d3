// A constant array that is copied to each device on first use there.
#pragma once

#include <map>
#include <mutex>

#include "base/memory.h"

namespace isoboost {

template <class T>
class Mirrored {
 public:
  explicit Mirrored(Buffer<T> home) : home_(std::move(home)) {}

  ~Mirrored() {
    give_back(home_);
    for (auto& [device, copy] : copies_) give_back(copy);
  }

  const Buffer<T>& home() const { return home_; }
  size_t size() const { return home_.size(); }

  // Valid while this object lives.
  const T* on(Memory& memory) const {
    if (home_.empty() || home_.memory().device() == memory.device()) return home_.data();
    const std::lock_guard lock(mutex_);
    Buffer<T>& copy = copies_[memory.device()];
    if (copy.empty()) copy = copy_to(memory, home_);
    return copy.data();
  }

 private:
  static void give_back(Buffer<T>& buffer) {
    if (buffer.empty()) return;
    const auto memory = buffer.memory().weak_from_this().lock();  // the buffer may be its last user
    buffer = {};
    memory->trim();
  }

  Buffer<T> home_;
  mutable std::mutex mutex_;
  mutable std::map<Device, Buffer<T>> copies_;
};

}  // namespace isoboost
