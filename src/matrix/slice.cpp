// Chosen rows of a matrix, as a new one.
#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "data/chosen_rows.h"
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
  auto part = slice_rounded(rows, threads);
  part->set_exact(exact_.slice(rows));
  return part;
}

std::shared_ptr<Features> Features::slice_rounded(const RowChoice& rows, int threads) const {
  const auto backend = open_backend(device_, threads);
  const RowSource all = source(*backend);
  if (floats_) return std::make_shared<Features>(chosen_rows(*backend, all, rows));
  std::shared_ptr<Bins> bins;
  if (all.is_sparse()) {
    const ChosenEntries entries(*backend, all, rows);
    bins = std::make_shared<Bins>(*backend, entries.starts(), entries.size(), bins_->cuts(),
                                  bins_->cache());
    entries.gather(all.bins.data, bins->page(*backend).data);
  } else {
    bins = std::make_shared<Bins>(*backend, rows.size(), bins_->cuts(), bins_->cache());
    bins->gather(*backend, *bins_, rows);
  }
  return std::make_shared<Features>(std::move(bins), rows.size());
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
