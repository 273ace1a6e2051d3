// Staged prediction: a matrix that is predicted with ever more trees walks only the new ones.
// Leaves are added in tree order either way, so the bits are the same.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "matrix/matrix.h"

namespace isoboost {

// A matrix's output-major margins after the model's first trees.
struct Stage {
  int32_t trees;
  Buffer<float> margins;
};

// Where jobs, which run without their booster's lock, leave their stage for the next one.
class LatestStage {
 public:
  std::shared_ptr<const Stage> get() const {
    const std::lock_guard lock(mutex_);
    return stage_;
  }
  void set(std::shared_ptr<const Stage> stage) {
    const std::lock_guard lock(mutex_);
    stage_.swap(stage);
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const Stage> stage_;
};

// Remembers the matrices that were last predicted. Whatever changes a tree must discard it.
class StagedMargins {
 public:
  // Notes a prediction from the first `trees` trees. Returns null until one has more trees than the
  // one before, so that other uses keep no margins.
  std::shared_ptr<LatestStage> note(const std::shared_ptr<const Matrix>& matrix, bool match_names,
                                    int32_t trees);

 private:
  struct Entry {
    std::weak_ptr<const Matrix> matrix;
    uint64_t version;
    bool match_names;  // which can change how the columns are read
    int32_t trees;
    std::shared_ptr<LatestStage> latest;
  };

  std::vector<Entry> entries_;  // the newest is last
};

}  // namespace isoboost
