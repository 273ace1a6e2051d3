// Rounds that were grown but are still in a back end's memory. Fetching them makes the host wait,
// so it is put off until someone needs the trees.
#pragma once

#include "binning/bins.h"
#include "model/model.h"
#include "tree/grower.h"

namespace isoboost {

class PendingTrees {
 public:
  void add(std::vector<GrownGroup> groups, const TrainingSet& data);

  int32_t size() const { return static_cast<int32_t>(rounds_.size()); }
  size_t bytes() const { return bytes_; }

  // Appends the rounds to the model. If a round's numbers are not finite, it and the later ones are
  // dropped and this throws.
  void move_into(Model& model);

 private:
  struct Round {
    std::vector<GrownGroup> groups;
    std::shared_ptr<const Bins> bins;
    uint32_t category_words;
  };

  std::vector<Round> rounds_;
  size_t bytes_ = 0;
};

}  // namespace isoboost
