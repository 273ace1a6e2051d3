#include "booster/multi_device_trainer.h"

#include <algorithm>

#include "base/error.h"
#include "base/thread_pool.h"
#include "data/sparse.h"

namespace isoboost {
namespace {

// Even parts, as far as whole queries allow. Their rows are in the order of their queries.
std::vector<Part> cut_rows(int64_t rows, const QueriesView& queries, int shards) {
  const auto boundary = [&](int shard) -> int64_t {
    const int64_t even = rows * shard / shards;
    if (queries.count == 0) return even;
    const uint32_t* after = std::lower_bound(queries.starts, queries.starts + queries.count, even);
    return even > 0 && even - after[-1] < *after - even ? after[-1] : *after;
  };
  std::vector<Part> parts(shards);
  for (int shard = 0; shard < shards; ++shard) {
    const int64_t begin = boundary(shard), end = boundary(shard + 1);
    parts[shard].rows = queries.rows ? RowChoice({queries.rows + begin, queries.rows + end})
                                     : RowChoice(begin, end - begin);
  }
  return parts;
}

std::shared_ptr<const Matrix> slice_shard(const Matrix& matrix, const RowChoice& rows) {
  const std::shared_ptr<Matrix> part = matrix.slice(rows);
  part->number_rows(rows.first(), {rows.listed().begin(), rows.listed().end()});
  return part;
}

// Rows on a GPU are predicted there sooner than they could be sent to another.
bool worth_sharing(Device device, int64_t rows, const IsoPrediction& what) {
  return device.is_cpu() && rows >= (is_explanation(what.kind) ? 512 : 8192);
}

// `from` holds the chosen rows of `out`. Both are contiguous floats on the host.
void scatter(const float* from, const RowChoice& rows, int64_t width, float* out) {
  for (int64_t i = 0; i < rows.size(); ++i)
    std::copy_n(from + i * width, width, out + rows[i] * width);
}

// Some rows of a caller's array, with the memory behind them if they had to be gathered.
struct ArrayPart {
  ArrayView view;
  Buffer<float> owner;
};

ArrayPart part_of(const ArrayView& array, const RowChoice& rows) {
  if (rows.listed().empty()) return {rows_of(array, rows.first(), rows.size()), {}};
  const auto backend = open_backend(array.device, 1);
  const Buffer<float> whole = copy_array(array, 1);
  Buffer<float> chosen(*backend, rows.size() * array.columns);
  rows.gather(*backend,
              {.from = whole.data(), .layers = 1, .width = array.columns, .to = chosen.data()});
  return {dense_array(chosen.data(), ISO_FLOAT32, rows.size(), array.columns, array.device),
          std::move(chosen)};
}

}  // namespace

Crew::Crew(const Backends& backends, const Params& params, const Model& model)
    : shards_(backends), members_(backends.size()) {
  for (int rank = 0; rank < shards_.size(); ++rank) {
    devices_.push_back(backends[rank]->device());
    members_[rank].shards_ = {std::shared_ptr<void>(), &shards_.collective(rank)};
  }
  set_params(params);
  for (Booster& member : members_) member.model_ = model;
}

void Crew::set_params(const Params& params) {
  for (size_t rank = 0; rank < members_.size(); ++rank) {
    Params& own = members_[rank].params_;
    own = params;
    own.device = devices_[rank].is_cpu()
                     ? DeviceChoice{DeviceChoice::kCpu}
                     : DeviceChoice{DeviceChoice::kCuda, devices_[rank].ordinal};
    own.nthread = std::max(1, resolve_threads(params.nthread) / shards_.size());
    members_[rank].mirror_params_in_model();
  }
}

std::vector<Part>* Crew::find(const Matrix& matrix) {
  std::erase_if(parted_, [](const Parted& parted) {
    const auto alive = parted.matrix.lock();
    return !alive || alive->version() != parted.version;
  });
  for (Parted& parted : parted_) {
    if (parted.matrix.lock().get() == &matrix) return &parted.parts;
  }
  return nullptr;
}

void Crew::run(const Matrix& matrix, std::vector<Part>& parts, const ShardWork& work) {
  shards_.run([&](int rank) {
    Part& part = parts[rank];
    if (!part.matrix) part.matrix = slice_shard(matrix, part.rows);
    work(members_[rank], part);
  });
}

void Crew::run(const std::shared_ptr<const Matrix>& matrix, const ShardWork& work) {
  std::vector<Part>* parts = find(*matrix);
  if (!parts) {
    parted_.push_back({matrix, matrix->version(),
                       cut_rows(matrix->rows(), matrix->queries().host_view(), shards_.size())});
    parts = &parted_.back().parts;
  }
  run(*matrix, *parts, work);
}

void Crew::predict(const Matrix& matrix, const IsoPrediction& what, const ArrayView& out,
                   const Matrix* background) {
  std::vector<Part> passing = cut_rows(matrix.rows(), {}, shards_.size());
  std::vector<Part>* known = find(matrix);
  if (!known || matrix.queries().in_row_order()) {
    return run(matrix, known ? *known : passing, [&](Booster& member, const Part& part) {
      if (part.rows.size() == 0) return;
      member.predict(*part.matrix, what, part_of(out, part.rows).view, background);
    });
  }
  std::vector<float> whole(out.rows * out.columns);
  run(matrix, *known, [&](Booster& member, const Part& part) {
    if (part.rows.size() == 0) return;
    std::vector<float> own(part.rows.size() * out.columns);
    member.predict(
        *part.matrix, what,
        dense_array(own.data(), ISO_FLOAT32, part.rows.size(), out.columns, Device::cpu()),
        background);
    scatter(own.data(), part.rows, out.columns, whole.data());
  });
  const auto carrier = open_backend(out.device, 1);
  carrier->follow_stream(out.stream);
  carrier->transfer(const_cast<void*>(out.data), whole.data(), whole.size() * sizeof(float));
}

void Crew::predict(const Table& table, const ArrayView* base_margin, const IsoPrediction& what,
                   const ArrayView& out) {
  if (table.sparse) {
    const int threads = first().params().nthread * shards_.size();
    Matrix matrix(std::make_shared<Features>(copy_rows(table, threads)), table.schema, threads);
    matrix.set_field(Field::kBaseMargin, base_margin);
    IsoPrediction same = what;  // a table, unlike a matrix, may lack the model's names
    if (table.schema.names.empty()) same.match_names = 0;
    return predict(matrix, same, out);
  }
  // It may have come flattened, or on its side.
  const Buffer<float> margins =
      base_margin ? read_field(Field::kBaseMargin, *base_margin, table.rows, 1) : Buffer<float>();
  const ArrayView all_margins =
      dense_array(margins.data(), ISO_FLOAT32, table.rows, std::ssize(margins) / table.rows,
                  margins.empty() ? Device::cpu() : margins.memory().device());
  const std::vector<Part> parts = cut_rows(table.rows, {}, shards_.size());
  shards_.run([&](int rank) {
    const RowChoice& rows = parts[rank].rows;
    Table own = table;
    own.rows = rows.size();
    for (ArrayView& block : own.blocks) block = part_of(block, rows).view;
    const ArrayView own_margins = part_of(all_margins, rows).view;
    members_[rank].predict(own, base_margin ? &own_margins : nullptr, what,
                           part_of(out, rows).view);
  });
}

// ---- The booster that leads a crew ----

void Booster::set_collective(std::shared_ptr<Collective> shards) {
  reset();
  shards_ = std::move(shards);
}

Crew* Booster::crew() {
  if (crew_ || !params_.device.may_be_several()) return crew_.get();
  const Backends backends = placement_.open_shards(params_, Device::cpu());
  if (backends.size() == 1) return nullptr;
  if (shards_) {
    throw InvalidArgument("device names ", backends.size(),
                          " shards, but each worker of a collective takes one; use 'cuda'");
  }
  reset();
  crew_ = std::make_shared<Crew>(backends, params_, model_);
  return crew_.get();
}

Crew* Booster::crew_to_predict(const Matrix& matrix, const IsoPrediction& what) {
  if (crew_ && crew_->has_parts_of(matrix)) return crew_.get();
  return worth_sharing(matrix.features()->device(), matrix.rows(), what) ? crew() : nullptr;
}

Crew* Booster::crew_to_predict(const Table& table, const IsoPrediction& what) {
  return worth_sharing(table.device, table.rows, what) ? crew() : nullptr;
}

int32_t Booster::crew_rounds() const { return crew_->first().rounds(); }

void Booster::tell_crew_params() {
  if (crew_) crew_->set_params(params_);
}

void Booster::fetch_from_crew() {
  if (!std::exchange(crew_is_ahead_, false)) return;
  const auto take_model = [&] {
    auto attributes = std::move(model_.attributes);
    model_ = crew_->first().model_;
    model_.attributes = std::move(attributes);
    forest_ = {};
  };
  try {
    crew_->first().settle();
  } catch (...) {
    take_model();
    crew_ = nullptr;  // the others still hold the dropped rounds
    throw;
  }
  take_model();
}

void Booster::update_crew(const std::shared_ptr<const Matrix>& matrix,
                          const GivenGradients* given) {
  if (!given) {
    share_out(matrix, [](Booster& member, const Part& part) { member.update(part.matrix); });
    return;
  }
  expect(*matrix);
  const GivenGradients all = shaped(*given, {matrix->rows(), model_.outputs()});
  share_out(matrix, [&](Booster& member, const Part& part) {
    const ArrayPart grad = part_of(all.grad, part.rows), hess = part_of(all.hess, part.rows);
    const GivenGradients own = {grad.view, hess.view};
    member.update(part.matrix, &own);
  });
}

bool Booster::share_out(const std::shared_ptr<const Matrix>& matrix, const ShardWork& work) {
  if (!crew()) return false;
  try {
    crew_->run(matrix, work);
  } catch (...) {
    // The members stopped at different points. The first has the rounds that all completed.
    crew_is_ahead_ = true;
    try {
      fetch_from_crew();
    } catch (const Error& later) {
      warn(later.what());
    }
    crew_ = nullptr;
    throw;
  }
  crew_is_ahead_ = crew_is_ahead_ || crew_rounds() != model_.rounds();
  if (!is_fitted()) fetch_from_crew();
  return true;
}

}  // namespace isoboost
