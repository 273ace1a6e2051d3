// Several devices in one process. Each has an ordinary booster with a copy of the model, and a part
// of the rows of each matrix.
#pragma once

#include "booster/booster.h"
#include "collective/thread_shards.h"

namespace isoboost {

// One shard's rows of a matrix.
struct Part {
  RowChoice rows;
  std::shared_ptr<const Matrix> matrix;  // made by the shard, on first use
};

class Crew {
 public:
  Crew(const Backends& backends, const Params& params, const Model& model);

  // Holds the model, as they all do.
  Booster& first() { return members_[0]; }
  void set_params(const Params& params);

  // Calls work(member, part) on every shard. The parts last until the matrix changes or dies.
  void run(const std::shared_ptr<const Matrix>& matrix, const ShardWork& work);
  bool has_parts_of(const Matrix& matrix) { return find(matrix) != nullptr; }

  void predict(const Matrix& matrix, const IsoPrediction& what, const ArrayView& out,
               const Matrix* background = nullptr);
  // The table is on the host.
  void predict(const Table& table, const ArrayView* base_margin, const IsoPrediction& what,
               const ArrayView& out);

 private:
  struct Parted {
    std::weak_ptr<const Matrix> matrix;
    uint64_t version;
    std::vector<Part> parts;
  };

  std::vector<Part>* find(const Matrix& matrix);
  void run(const Matrix& matrix, std::vector<Part>& parts, const ShardWork& work);

  std::vector<Device> devices_;
  ThreadShards shards_;
  std::list<Parted> parted_;
  std::vector<Booster> members_;
};

}  // namespace isoboost
