// Chosen rows of a matrix, as a new one.
#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "data/sparse.h"
#include "matrix/matrix.h"

namespace isoboost {
namespace {

std::vector<uint32_t> checked_rows(std::span<const int64_t> rows, int64_t limit) {
  if (std::ssize(rows) > kMaxRows) {
    throw InvalidArgument("rindex has ", rows.size(), " entries, but the limit is ", kMaxRows);
  }
  for (size_t i = 0; i < rows.size(); ++i) {
    if (rows[i] >= 0 && rows[i] < limit) continue;
    throw InvalidArgument("rindex[", i, "] is ", rows[i], ", but it must be at least 0 and below ",
                          limit, ", the number of rows");
  }
  return {rows.begin(), rows.end()};
}

// `bins` is null if the rows are floats.
std::shared_ptr<Features> slice_sparse(Backend& backend, const RowSource& source, const Bins* bins,
                                       const std::vector<uint32_t>& rows) {
  const std::vector<uint32_t> old = download(backend, source.starts(), source.floats.rows + 1);
  std::vector<uint32_t> sums = {0};
  for (const uint32_t row : rows) {
    sums.push_back(sums.back() + (old[row + 1] - old[row]));
    if (sums.back() <= kMaxRows) continue;
    throw InvalidArgument("rindex chooses more than ", kMaxRows, " entries, which is the limit");
  }
  const int64_t count = std::ssize(rows);
  const Buffer<uint32_t> chosen = upload(backend, rows);
  Buffer<uint32_t> starts = upload(backend, sums);
  const auto take = [&, to_starts = starts.data()](const void* from, void* to) {
    backend.gather_entries({chosen.data(), count, source.starts(), to_starts, from, to});
    backend.wait();
  };
  if (bins) {
    auto part = std::make_shared<Bins>(backend, std::move(starts), sums.back(), bins->cuts(),
                                       bins->cache());
    take(source.bins.data, part->page(backend).data);
    return std::make_shared<Features>(std::move(part), count);
  }
  SparseArrays part = {std::move(starts), {backend, sums.back()}, {backend, sums.back()}};
  take(source.sparse.indices, part.indices.data());
  take(source.sparse.values, part.values.data());
  return std::make_shared<Features>(as_floats(std::move(part), count, source.floats.columns));
}

// The queries that keep a row keep their order. But consecutive ones are renumbered as they first
// appear, so that whole groups, taken in any order, are consecutive groups again.
void slice_queries(const Queries& queries, const RowChoice& rows, Matrix& part) {
  const std::vector<int32_t> query_of = queries.query_of_each_row();
  std::vector<int32_t> kept;
  std::vector<bool> is_kept(queries.count());
  for (int64_t i = 0; i < rows.size(); ++i) {
    const int32_t query = query_of[rows[i]];
    if (!is_kept[query]) kept.push_back(query);
    is_kept[query] = true;
  }
  if (!queries.in_row_order()) std::sort(kept.begin(), kept.end());

  const QueriesView old = queries.host_view();
  std::vector<int32_t> renumbered(queries.count());
  std::vector<float> weights;
  for (size_t i = 0; i < kept.size(); ++i) {
    renumbered[kept[i]] = static_cast<int32_t>(i);
    if (old.weights) weights.push_back(old.weights[kept[i]]);
  }
  std::vector<int32_t> ids(rows.size());
  for (int64_t i = 0; i < rows.size(); ++i) ids[i] = renumbered[query_of[rows[i]]];
  part.set_queries(Queries::from_ids(
      dense_array(ids.data(), ISO_INT32, part.rows(), 1, Device::cpu()), part.rows()));
  const ArrayView values =
      dense_array(weights.data(), ISO_FLOAT32, std::ssize(weights), 1, Device::cpu());
  part.set_field(Field::kWeight, &values);
}

}  // namespace

std::shared_ptr<Features> Features::slice(const RowChoice& rows, int threads) const {
  const auto backend = open_backend(device_, threads);
  if (const RowSource all = source(*backend); all.is_sparse()) {
    return slice_sparse(*backend, all, floats_ ? nullptr : bins_.get(), rows.spelt_out());
  }
  const int64_t count = std::ssize(rows);
  if (!floats_) {
    auto bins = std::make_shared<Bins>(*backend, count, bins_->cuts(), bins_->cache());
    bins->gather(*backend, *bins_, rows);
    return std::make_shared<Features>(std::move(bins), count);
  }
  Buffer<float> values(*backend, count * columns());
  FloatView view = row_major(values.data(), count, columns());
  RowGather job = {.from = floats_->home().data(),
                   .from_rows = shape_.rows,
                   .layers = 1,
                   .width = columns(),
                   .to = values.data()};
  if (shape_.row_stride < columns()) {  // column-major
    std::swap(job.layers, job.width);
    view.row_stride = 1;
    view.column_stride = count;
  }
  rows.gather(*backend, job);
  return std::make_shared<Features>(Floats{view, std::move(values)});
}

std::shared_ptr<Matrix> Matrix::slice(std::span<const int64_t> chosen) const {
  return slice(RowChoice(checked_rows(chosen, rows())));
}

std::shared_ptr<Matrix> Matrix::slice(const RowChoice& taken) const {
  const bool grouped = queries_.count() > 0;
  check_weights();
  auto part = std::make_shared<Matrix>(features_->slice(taken, threads_), schema_, threads_);
  part->feature_weights_ = feature_weights_;
  if (taken.size() == 0) return part;
  for (size_t i = 0; i < fields_.size(); ++i) {
    const Values& values = fields_[i];
    const auto which = static_cast<Field>(i);
    if (!values || (grouped && which == Field::kWeight)) continue;
    const auto backend = open_backend(values->home().memory().device(), threads_);
    const int64_t width = static_cast<int64_t>(values->size()) / rows();
    const Buffer<float> kept(*backend, part->rows() * width);
    taken.gather(*backend, {.from = values->home().data(),
                            .from_rows = rows(),
                            .layers = 1,
                            .width = width,
                            .to = kept.data()});
    const ArrayView array =
        dense_array(kept.data(), ISO_FLOAT32, part->rows(), width, backend->device());
    part->set_field(which, &array);
  }
  if (grouped) slice_queries(queries_, taken, *part);
  return part;
}

}  // namespace isoboost
