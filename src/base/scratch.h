// Working memory that training and evaluation take in turn, so that neither adds to the other's
// peak and a round allocates nothing.
#pragma once

#include <map>

#include "base/slab.h"

namespace isoboost {

class Scratch {
 public:
  explicit Scratch(Memory& memory) : memory_(memory.shared_from_this()) {}

  // What is taken during a frame's life is given back at its end. Frames nest.
  class Frame {
   public:
    explicit Frame(Scratch& scratch) : scratch_(scratch), mark_(scratch.used_) {}
    ~Frame() { scratch_.rewind(mark_); }
    Frame(const Frame&) = delete;
    Frame& operator=(const Frame&) = delete;

   private:
    Scratch& scratch_;
    size_t mark_;
  };

  // Uninitialised, and valid until the innermost open frame ends.
  template <class T>
  T* take(size_t count) {
    return static_cast<T*>(take_bytes(count * sizeof(T)));
  }

  template <class T>
  T* take_zeroed(size_t count) {
    T* values = take<T>(count);
    memory_->zero(values, count * sizeof(T));
    return values;
  }

  // For a small result that outlives the frames. Many share one allocation, which spares a GPU's
  // driver a call for each.
  template <class T>
  Buffer<T> keep(size_t count) {
    return Buffer<T>(count ? slab_for(sizeof(T), count * sizeof(T)) : *memory_, count);
  }

  // The most that was ever in use at once.
  size_t peak_bytes() const { return peak_; }

 private:
  struct Spill {
    size_t offset;
    Buffer<std::byte> bytes;
  };

  void* take_bytes(size_t bytes);
  Memory& slab_for(size_t element_bytes, size_t bytes);
  void rewind(size_t mark) noexcept;

  std::shared_ptr<Memory> memory_;
  Buffer<std::byte> arena_;
  std::vector<Spill> spills_;  // what did not fit; the arena grows when it is next empty
  std::map<size_t, std::shared_ptr<Slab>> slabs_;  // by the size of an element
  std::shared_ptr<Slab> early_slab_;               // for the first of those
  size_t used_ = 0;
  size_t peak_ = 0;
};

}  // namespace isoboost
