#include "base/scratch.h"

#include <algorithm>

namespace isoboost {
namespace {

constexpr size_t kMostSlabBytes = 1 << 20;

}  // namespace

void* Scratch::take_bytes(size_t bytes) {
  constexpr size_t kAlignment = 256;
  bytes = std::max(kAlignment, (bytes + kAlignment - 1) / kAlignment * kAlignment);
  if (used_ == 0 && arena_.empty()) arena_ = Buffer<std::byte>(*memory_, peak_);
  std::byte* data = nullptr;
  if (used_ + bytes <= arena_.size()) {
    data = arena_.data() + used_;
  } else {
    // A slab that lay behind large spills would keep the arena from taking their place in a pool.
    if (bytes >= 16 * kMostSlabBytes && slabs_.empty() && !early_slab_) {
      early_slab_ = std::make_shared<Slab>(*memory_, kMostSlabBytes);
    }
    data = spills_.emplace_back(Spill{used_, Buffer<std::byte>(*memory_, bytes)}).bytes.data();
  }
  used_ += bytes;
  peak_ = std::max(peak_, used_);
  return data;
}

Memory& Scratch::slab_for(size_t element_bytes, size_t bytes) {
  constexpr size_t kMostArrays = 64;
  std::shared_ptr<Slab>& slab = slabs_[element_bytes];
  if (!slab) slab = std::exchange(early_slab_, nullptr);
  if (!slab || slab->room() < bytes) {
    const size_t arrays = std::clamp<size_t>(kMostSlabBytes / bytes, 1, kMostArrays);
    slab = std::make_shared<Slab>(*memory_, arrays * bytes);
  }
  return *slab;
}

void Scratch::rewind(size_t mark) noexcept {
  used_ = mark;
  while (!spills_.empty() && spills_.back().offset >= mark) spills_.pop_back();
  if (used_ > 0 || arena_.size() >= peak_) return;
  // The arena is too small. Its memory and the spills' go back at once: a small allocation made
  // among them would keep them from the system while the larger arena is added.
  arena_ = {};
  memory_->trim();
}

}  // namespace isoboost
