// Keeps a value for each of some matrices, until that matrix changes or dies.
#pragma once

#include <list>

#include "matrix/matrix.h"

namespace isoboost {

template <class Value>
class MatrixCache {
 public:
  // Null unless the matrix is known and unchanged.
  Value* find(const Matrix& matrix) {
    std::erase_if(entries_, [](const Entry& entry) {
      const auto alive = entry.matrix.lock();
      return !alive || alive->version() != entry.version;
    });
    for (Entry& entry : entries_) {
      if (entry.matrix.lock().get() == &matrix) return &entry.value;
    }
    return nullptr;
  }

  Value& add(const std::shared_ptr<const Matrix>& matrix, Value value) {
    entries_.push_back({matrix, matrix->version(), std::move(value)});
    return entries_.back().value;
  }

  template <class Visit>
  void for_each(Visit visit) {
    for (Entry& entry : entries_) visit(entry.value);
  }

  void clear() { entries_.clear(); }

 private:
  struct Entry {
    std::weak_ptr<const Matrix> matrix;
    uint64_t version;
    Value value;
  };

  std::list<Entry> entries_;
};

}  // namespace isoboost
