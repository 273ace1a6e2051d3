#include "xgboost_api/handles.h"

#include "capi/booster_handle.h"

namespace isoboost::xgb {

GpuResult::GpuResult(std::shared_ptr<Backend> gpu, size_t size)
    : gpu_(std::move(gpu)), values_(*gpu_, size) {
  gpu_->wait();  // the booster may write from another device
}

GpuResult::~GpuResult() {
  try {
    outlast(kLegacyStream);  // which follows every stream that is not marked non-blocking
  } catch (const Error&) {
    return;  // a GPU that has failed, or is shut down, reads nothing more
  }
}

const char* Lent::lend(std::string value) {
  text = std::move(value);
  return text.c_str();
}

void Lent::lend(std::vector<std::string> values, bst_ulong* count, const char*** out) {
  texts = std::move(values);
  pointers.clear();
  for (const std::string& each : texts) pointers.push_back(each.c_str());
  *required(count, "count") = texts.size();
  *required(out, "out") = pointers.data();
}

Lent& Lender::lent(std::string_view kind) {
  const std::lock_guard lock(mutex_);
  return results_[{std::this_thread::get_id(), std::string(kind)}];
}

void read_matrix(DMatrixHandle handle, const std::function<void(const Matrix&)>& work) {
  check(capi::reading(core_matrix(handle), std::cref(work)));
}

void use_booster(BoosterHandle handle, const std::function<void(Booster&)>& work) {
  check(capi::with_booster(model_at(handle).core, std::cref(work)));
}

std::pair<int64_t, int64_t> shape_at(DMatrixHandle matrix) {
  std::pair<int64_t, int64_t> shape = {0, 0};
  if (const ProxyHandle* proxy = as_proxy(matrix)) {
    if (proxy->table) shape = {proxy->table->rows(), proxy->table->columns()};
  } else {
    check(isoboost_matrix_shape(core_matrix(matrix), &shape.first, &shape.second));
  }
  return shape;
}

std::unique_ptr<MatrixHandle> make_matrix(GivenTable& table, float missing, int32_t threads) {
  auto matrix = std::make_unique<MatrixHandle>();
  const IsoTable view = table.view(missing);
  check(isoboost_matrix_create(&view, threads, &matrix->core));
  return matrix;
}

void set_field(MatrixHandle& matrix, const char* field, const IsoArray& values) {
  check(isoboost_matrix_set_field(matrix.core, field, &values));
}

}  // namespace isoboost::xgb
