// Whatever the model reader accepts must be safe to use, and must survive saving.
#include <cstdlib>
#include <cstring>

#include "base/error.h"
#include "model/dump.h"
#include "model/importance.h"
#include "model/model_file.h"
#include "predict/packed_forest.h"

namespace {

using namespace isoboost;

// The real one would bring in the whole CPU back end.
class PlainMemory : public Memory {
 public:
  Device device() const override { return Device::cpu(); }
  void* allocate(size_t bytes) override { return std::malloc(bytes); }
  void release(void* data) noexcept override { std::free(data); }
  void zero(void* data, size_t bytes) override { std::memset(data, 0, bytes); }
  void copy(void* to, const void* from, size_t bytes) override { transfer(to, from, bytes); }
  void transfer(void* to, const void* from, size_t bytes) override {
    if (bytes > 0) std::memcpy(to, from, bytes);
  }
  void wait() override {}
  void trim() noexcept override {}
};

void require(bool holds) {
  if (!holds) std::abort();
}

// Rows of any width, with values that take each kind of branch.
struct AwkwardRows {
  static constexpr float kValues[] = {0, 1, -1, 40, 0x1p24F - 1, 3e38F, NAN};
  int32_t features;

  float at(int64_t row, int32_t feature) const {
    require(feature >= 0 && feature < features);
    return kValues[(row + feature) % std::size(kValues)];
  }
};

void predict_awkward_rows(const Model& model) {
  const PackedForest packed(*std::make_shared<PlainMemory>(), model.trees);
  const ForestView forest = packed.view();
  const AwkwardRows rows = {model.features};
  std::vector<float> margins(model.outputs());
  for (int64_t row = 0; row < std::ssize(AwkwardRows::kValues); ++row) {
    for (int32_t i = 0; i < forest.tree_count; ++i) {
      const PackedTree& tree = forest.trees[i];
      const PackedNode& leaf = forest.nodes[find_leaf(forest, tree, rows, row)];
      add_leaf(forest, tree, leaf.leaf_bits(), margins.data(), 1);
    }
  }
}

void dump_each_way(const Model& model) {
  feature_importances(model, model.linear ? "weight" : "gain");
  dump_trees(model, "text", true, model.schema);
  if (!model.linear) dump_trees(model, "dot", true, model.schema);
  for (const std::string& tree : dump_trees(model, "json", true, model.schema)) {
    require(std::ranges::count(tree, '\0') == 0);
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Model model;
  try {
    model = load_model({reinterpret_cast<const char*>(data), size});
  } catch (const Error&) {
    return 0;  // any other exception is a fault
  }
  require(model.round_starts.back() == std::ssize(model.trees));
  predict_awkward_rows(model);
  dump_each_way(model);
  const std::string text = save_model(model, FileFormat::kJson);
  const std::string binary = save_model(load_model(text), FileFormat::kUbjson);
  require(save_model(load_model(binary), FileFormat::kJson) == text);
  return 0;
}
