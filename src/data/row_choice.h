// Some rows of a matrix: a list, or a range, which costs nothing for each row.
#pragma once

#include "backend/backend.h"

namespace isoboost {

class RowChoice {
 public:
  RowChoice() = default;
  RowChoice(int64_t first, int64_t count) : first_(first), count_(count) {}
  explicit RowChoice(std::vector<uint32_t> listed)
      : count_(std::ssize(listed)), listed_(std::move(listed)) {}

  int64_t size() const { return count_; }
  int64_t operator[](int64_t i) const { return listed_.empty() ? first_ + i : listed_[i]; }
  int64_t first() const { return first_; }                         // of a range
  const std::vector<uint32_t>& listed() const { return listed_; }  // empty for a range
  std::vector<uint32_t> spelt_out() const {
    std::vector<uint32_t> rows(count_);
    for (int64_t i = 0; i < count_; ++i) rows[i] = static_cast<uint32_t>((*this)[i]);
    return rows;
  }

  // `job` lacks only its rows. The copy is complete on return.
  void gather(Backend& backend, RowGather job) const {
    const Buffer<uint32_t> chosen = upload(backend, listed_);
    job.rows = chosen.data();
    job.first = first_;
    job.count = count_;
    backend.gather_rows(job);
    backend.wait();
  }

 private:
  int64_t first_ = 0;
  int64_t count_ = 0;
  std::vector<uint32_t> listed_;
};

}  // namespace isoboost
