// Several arrays that go to a device together, in one allocation and with one wait.
#pragma once

#include <cstring>

#include "base/memory.h"

namespace isoboost {

class Bundle {
 public:
  // `values` must last until upload(), which sets `place` to their copy.
  template <class T>
  void add(const std::vector<T>& values, const T*& place) {
    constexpr size_t kAlignment = 64;
    const auto point = [](void* to, const void* at) {
      *static_cast<const T**>(to) = static_cast<const T*>(at);
    };
    parts_.push_back(
        {values.data(), values.size() * sizeof(T), bytes_, static_cast<void*>(&place), point});
    bytes_ += (parts_.back().bytes + kAlignment - 1) / kAlignment * kAlignment;
  }

  Buffer<std::byte> upload(Memory& memory) const {
    Buffer<std::byte> there(memory, bytes_);
    std::vector<std::byte> staged(memory.device().is_cpu() ? 0 : bytes_);
    std::byte* joined = staged.empty() ? there.data() : staged.data();
    for (const Part& part : parts_) {
      if (part.bytes) std::memcpy(joined + part.offset, part.data, part.bytes);
      part.point(part.place, there.data() + part.offset);
    }
    if (!staged.empty()) memory.transfer(there.data(), joined, bytes_);
    return there;
  }

 private:
  struct Part {
    const void* data;
    size_t bytes;
    size_t offset;
    void* place;
    void (*point)(void* place, const void* at);
  };

  std::vector<Part> parts_;
  size_t bytes_ = 0;
};

}  // namespace isoboost
