#include "matrix/feature_store.h"

#include "base/error.h"
#include "data/present.h"
#include "data/sparse.h"

namespace isoboost {
namespace {

// Contiguous dense values as sparse ones. This is for the odd full batch, so it goes by the host.
Floats compress(Backend& backend, FloatView values, int threads) {
  const std::vector<float> on_host = download(backend, values.data, values.rows * values.columns);
  values.data = on_host.data();
  const PresentValues present({values}, threads);
  std::vector<uint32_t> indices(present.count());
  std::vector<float> kept(present.count());
  present.write(reinterpret_cast<int32_t*>(indices.data()), kept.data());
  const std::vector<uint32_t> starts(present.offsets().begin(), present.offsets().end());
  return as_floats({upload(backend, starts), upload(backend, indices), upload(backend, kept)},
                   values.rows, values.columns);
}

}  // namespace

FeatureStore::FeatureStore(std::shared_ptr<Backend> backend, const std::shared_ptr<Memory>& cache,
                           int64_t rows, int32_t columns, std::optional<int64_t> entries,
                           std::optional<Cuts> cuts, int threads)
    : backend_(std::move(backend)), threads_(threads), rows_(rows), columns_(columns) {
  Memory& storage = cache ? *cache : *backend_;
  if (!entries) {
    if (cuts) {
      bins_ = std::make_shared<Bins>(*backend_, rows, std::move(*cuts), cache);
    } else {
      values_ = Buffer<float>(storage, rows * columns);
    }
    return;
  }
  if (*entries > INT32_MAX) {
    throw InvalidArgument("data has ", *entries, " stored entries, but the limit is ", INT32_MAX);
  }
  starts_ = zeroed<uint32_t>(*backend_, rows + 1);
  starts_to_fill_ = starts_.data();
  if (cuts) {
    bins_ = std::make_shared<Bins>(*backend_, std::move(starts_), static_cast<uint32_t>(*entries),
                                   std::move(*cuts), cache);
  } else {
    values_ = Buffer<float>(storage, *entries);
    indices_ = Buffer<uint32_t>(storage, *entries);
  }
}

void FeatureStore::append(const RowSource& batch) {
  if (starts_to_fill_) {
    const Floats copy = batch.is_sparse() ? Floats{} : compress(*backend_, batch.floats, threads_);
    append_sparse(batch.is_sparse() ? batch.sparse : copy.sparse);
  } else {
    const Floats copy = batch.is_sparse() ? expand(*backend_, batch.sparse) : Floats{};
    append_dense(batch.is_sparse() ? copy.view : batch.floats);
  }
  row_ += batch.floats.rows;
}

void FeatureStore::append_dense(const FloatView& values) {
  if (bins_) return bins_->fill(*backend_, row_, values);
  ArrayView array =
      dense_array(values.data, ISO_FLOAT32, values.rows, columns_, backend_->device());
  array.row_stride = values.row_stride * int64_t{sizeof(float)};
  array.column_stride = values.column_stride * int64_t{sizeof(float)};
  backend_->to_float(array, values.missing, {values_.data() + row_ * columns_, columns_, 1});
}

void FeatureStore::append_sparse(const SparseView& values) {
  std::vector<uint32_t> ends = download(*backend_, values.starts + 1, values.rows);
  for (uint32_t& end : ends) end += entry_;
  backend_->transfer(starts_to_fill_ + row_ + 1, ends.data(), ends.size() * sizeof(uint32_t));
  if (bins_) {
    BinPage page = bins_->page(*backend_);
    page.data = static_cast<uint32_t*>(page.data) + entry_;
    backend_->bin_entries(values, page);
  } else {
    backend_->copy(values_.data() + entry_, values.values, values.entries * sizeof(float));
    backend_->copy(indices_.data() + entry_, values.indices, values.entries * sizeof(uint32_t));
  }
  entry_ += values.entries;
}

std::shared_ptr<Features> FeatureStore::finish() {
  if (bins_) return std::make_shared<Features>(std::move(bins_), rows_);
  if (starts_to_fill_) {
    return std::make_shared<Features>(
        as_floats({std::move(starts_), std::move(indices_), std::move(values_)}, rows_, columns_));
  }
  const FloatView view = row_major(values_.data(), rows_, columns_);
  return std::make_shared<Features>(Floats{view, std::move(values_)});
}

}  // namespace isoboost
