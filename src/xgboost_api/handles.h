// What XGBoost's untyped handles point to, and the results that they lend.
#pragma once

#include <functional>
#include <map>
#include <thread>

#include "xgboost_api/tables.h"

namespace isoboost {
class Booster;
}

namespace isoboost::xgb {

// All handles point to one of these, so that a handle of the wrong kind gets an error.
struct Handle {
  Handle() = default;
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  virtual ~Handle() = default;
};

template <class Kind>
Kind& unwrap_as(void* handle, const char* name) {
  auto* found = dynamic_cast<Kind*>(static_cast<Handle*>(required(handle, name)));
  if (!found) throw InvalidArgument(name, " is not the handle of ", Kind::kName);
  return *found;
}

// Gives the object to the caller.
inline void hand_over(std::unique_ptr<Handle> handle, void** out) {
  required(out, "out");
  *out = handle.release();
}

// Predictions on a GPU. The caller reads them on a stream of its own, which may lag.
class GpuResult {
 public:
  GpuResult(std::shared_ptr<Backend> gpu, size_t size);
  GpuResult(const GpuResult&) = delete;
  GpuResult& operator=(const GpuResult&) = delete;
  ~GpuResult();

  float* data() const { return values_.data(); }
  // Keeps the memory until the work now on that stream is done.
  void outlast(uintptr_t stream) const { gpu_->follow_stream(stream); }

 private:
  std::shared_ptr<Backend> gpu_;
  Buffer<float> values_;
};

// One result. Clients hold results of several kinds at once, such as labels and predictions.
struct Lent {
  std::string text;
  std::vector<std::string> texts;
  std::vector<const char*> pointers;
  std::vector<float> floats;
  std::vector<unsigned> integers;
  std::vector<bst_ulong> sizes;
  std::unique_ptr<GpuResult> on_gpu;

  const char* lend(std::string value);
  void lend(std::vector<std::string> values, bst_ulong* count, const char*** out);
};

constexpr std::string_view kPredictions = "predictions";  // a kind of result

class Lender : public Handle {
 public:
  // The calling thread's result of that kind.
  Lent& lent(std::string_view kind);

 private:
  std::mutex mutex_;
  std::map<std::pair<std::thread::id, std::string>, Lent> results_;
};

struct MatrixHandle : Lender {
  static constexpr const char* kName = "a matrix that holds data";

  ~MatrixHandle() override { isoboost_matrix_free(core); }

  IsoMatrix* core = nullptr;
};

// One batch, or the base margin of a prediction.
struct ProxyHandle : Lender {
  static constexpr const char* kName = "a proxy";

  std::optional<GivenTable> table;
  std::map<std::string, HostArray> fields;
  Schema schema;  // only names and types
};

struct ModelHandle : Lender {
  static constexpr const char* kName = "a booster";

  ~ModelHandle() override { isoboost_booster_free(core); }

  IsoBooster* core = nullptr;
  int64_t announced_features = 0;  // of the matrices that it was made with
};

inline IsoMatrix* core_matrix(DMatrixHandle handle) {
  return unwrap_as<MatrixHandle>(handle, "matrix").core;
}

inline ModelHandle& model_at(BoosterHandle handle) {
  return unwrap_as<ModelHandle>(handle, "booster");
}

// Null if the handle is of another kind.
inline ProxyHandle* as_proxy(DMatrixHandle handle) {
  return dynamic_cast<ProxyHandle*>(static_cast<Handle*>(handle));
}

// These call `work` under the object's lock.
void read_matrix(DMatrixHandle handle, const std::function<void(const Matrix&)>& work);
void use_booster(BoosterHandle handle, const std::function<void(Booster&)>& work);

// Rows and columns, of a matrix or of a proxy's batch.
std::pair<int64_t, int64_t> shape_at(DMatrixHandle matrix);

std::unique_ptr<MatrixHandle> make_matrix(GivenTable& table, float missing, int32_t threads);
void set_field(MatrixHandle& matrix, const char* field, const IsoArray& values);

}  // namespace isoboost::xgb
