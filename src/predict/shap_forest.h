// What explanations need of trees besides their packed form.
#pragma once

#include "base/memory.h"
#include "kernels/predict/shap_job.h"
#include "model/model.h"

namespace isoboost {

class ShapForest {
 public:
  // `packed` holds the same trees, on the host.
  ShapForest(Memory& memory, std::span<const Tree> trees, const ForestView& packed);

  // Goes with the packed forest's part from the same tree on.
  ShapView view(int32_t first_tree) const;
  // ShapJob::ceilings, for so many background rows.
  std::vector<double> ceilings(int32_t first_tree, int32_t end_tree, int32_t outputs,
                               int64_t background_rows) const;
  // The mean by cover of each output's sum of leaves. Throws if a tree has no covers.
  std::vector<float> means(int32_t first_tree, int32_t end_tree, int32_t outputs) const;

 private:
  struct TreeSummary {
    int32_t output;
    bool has_covers;
    std::vector<double> means;     // for each of its outputs
    std::vector<double> ceilings;  // the same
  };

  Buffer<std::byte> arrays_;
  ShapView view_ = {};
  std::vector<TreeSummary> summaries_;
};

}  // namespace isoboost
