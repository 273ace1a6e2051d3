// Which rows each block of a histogram pass reads. Memory is fetched 64 bytes at a time, and a
// block wants at most 32 of a row. So the blocks that want the rest are made to read it at about
// the same time, and all but the first find it in the cache.
#pragma once

#include "backend/cuda/tree/growth.cuh"

namespace isoboost::gpu {

// Neighbouring blocks form a team, which takes as many groups of features as lie in 64 bytes.
struct BlockTeams {
  int32_t groups;
  int32_t size;

  __host__ __device__ BlockTeams(const BinSection& section, int width)
      : groups(math::ceil_div(section.features, width)),
        size(math::max(math::min(math::min(groups, 512 / (section.bits * width)), 4), 2)) {}
};

// A block's share of the work, which is `group_cost` units for each group of features. The blocks
// of a team take the same units of neighbouring groups, and a part each of any group that is left
// over. The grid must hold whole teams.
class BlockShare {
 public:
  static constexpr int64_t kLeast = 1024;

  __device__ BlockShare(uint32_t group_cost, BlockTeams teams)
      : group_cost_(group_cost),
        part_(math::ceil_div<uint32_t>(group_cost, teams.size)),
        team_size_(teams.size),
        whole_turns_(teams.groups / teams.size) {
    const int64_t whole = int64_t{group_cost} * whole_turns_;
    const int64_t total = whole + int64_t{part_} * (teams.groups % teams.size);
    const int64_t share = math::max(kLeast, math::ceil_div<int64_t>(total, gridDim.x / teams.size));
    int64_t begin = blockIdx.x / teams.size * share;
    left_ = math::min(total - begin, share);
    if (left_ <= 0) return;
    if (begin >= whole) turn_ = whole_turns_, begin -= whole;
    offset_ = static_cast<uint32_t>(begin % turn_cost());
    turn_ += static_cast<int32_t>(begin / turn_cost());
  }

  __device__ int64_t left() const { return left_; }
  // By at most the place's room.
  __device__ void advance(uint32_t units) {
    left_ -= units;
    offset_ += units;
    if (offset_ == turn_cost()) offset_ = 0, ++turn_;
  }

  // Where the next units are. The last part of a group can reach beyond its cost.
  struct Place {
    int32_t group;
    uint32_t offset;
    uint32_t room;
  };
  __device__ Place place() const {
    const auto member = static_cast<int32_t>(blockIdx.x % team_size_);
    const auto room = static_cast<uint32_t>(math::min<int64_t>(left_, turn_cost() - offset_));
    if (turn_ < whole_turns_) return {turn_ * team_size_ + member, offset_, room};
    return {whole_turns_ * (team_size_ - 1) + turn_, member * part_ + offset_, room};
  }

 private:
  __device__ uint32_t turn_cost() const { return turn_ < whole_turns_ ? group_cost_ : part_; }

  uint32_t group_cost_;
  uint32_t part_;
  int32_t team_size_;
  int32_t whole_turns_;  // in which each block has a group to itself
  int64_t left_;
  int32_t turn_ = 0;
  uint32_t offset_ = 0;
};

// Part of the work on a list, which is one unit for each row.
struct ListUnits {
  ListRange list;
  uint32_t from;
  uint32_t to;
};

// The rows for those units: ranges of units that cover a list get each of its rows once. Lists are
// roughly in row order, so each is cut into slices, and a block takes the same part of every slice.
// All blocks then sweep the table together.
template <uint32_t kSlices>
class ListPart {
 public:
  __device__ explicit ListPart(ListUnits units) {
    const uint32_t first = math::ceil_div(units.from, kSlices);
    const uint32_t width = math::ceil_div(units.to, kSlices) - first;
    begin_ = units.list.begin + first;
    rows_ = width;
    if constexpr (kSlices > 1) {
      const uint32_t size = units.list.end - units.list.begin;
      const uint32_t slice = math::ceil_div(size, kSlices), rest = size % slice;
      rows_ = size / slice * width + (rest > first ? min(rest - first, width) : 0);
      gap_ = slice - width;
      inverse_ = (1U << 31) / max(width, 1U) + 1;
    }
  }

  // At most the units, rounded up to a multiple of kSlices.
  __device__ uint32_t rows() const { return rows_; }
  // The product divides by the width, exactly while i times the width is below 2^31.
  __device__ uint32_t place(uint32_t i) const {
    return begin_ + i + __umulhi(2 * i, inverse_) * gap_;
  }

 private:
  uint32_t rows_;
  uint32_t begin_;
  uint32_t gap_ = 0;
  uint32_t inverse_ = 0;
};

}  // namespace isoboost::gpu
