#include "matrix/matrix_builder.h"

#include <algorithm>

#include "base/error.h"
#include "base/file_memory.h"
#include "base/limits.h"
#include "binning/columns.h"
#include "data/sparse.h"
#include "model/schema_json.h"

namespace isoboost {
namespace {

// The count is that of the feature values.
Fingerprint fingerprint(Backend& backend, const Matrix& batch, const ArrayView* ids) {
  const RowSource rows = batch.features()->source(backend);
  Fingerprint all = backend.fingerprint(
      rows.is_sparse() ? row_major(rows.sparse.values, rows.entries(), 1) : rows.floats);
  const auto mix = [&](const auto& list) {
    all.sum =
        fingerprint_term(all.sum, fingerprint_bytes(list.data(), list.size() * sizeof(list[0])));
  };
  if (rows.is_sparse()) {
    mix(download(backend, rows.sparse.starts, batch.rows() + 1));
    mix(download(backend, rows.sparse.indices, rows.entries()));
  }
  mix(std::array<int64_t, 3>{batch.rows(), batch.columns(), static_cast<int64_t>(all.count)});
  mix(schema_to_json(batch.schema()));
  for (size_t i = 0; i < kFieldNames.size(); ++i) mix(batch.download_field(static_cast<Field>(i)));
  mix(batch.queries().query_of_each_row());
  if (ids) mix(read_integers(*ids, "qid"));
  return all;
}

[[noreturn]] void refuse_change(const std::string& what, int pass) {
  throw InvalidArgument("data: the iterator ", what, " in pass ", pass,
                        " than in the first, but after each reset it must yield the same batches "
                        "in the same order");
}

}  // namespace

MatrixBuilder::MatrixBuilder(BuildPlan plan) : plan_(std::move(plan)) {
  if (plan_.keep < ISO_KEEP_FLOATS || plan_.keep > ISO_KEEP_BINS_IN_FILES) {
    throw InvalidArgument("keep is ", plan_.keep, ", which is no ISO_KEEP_*");
  }
  check_max_bin(plan_.max_bin);
  if (!keeps_bins() && (plan_.max_bin != 0 || plan_.reference)) {
    throw InvalidArgument("max_bin or a reference is given, but a matrix of floats has no bins");
  }
}

void MatrixBuilder::join(std::shared_ptr<Collective> shards) {
  if (passes_ > 0) throw InvalidArgument("a builder can join shards only in its first pass");
  shards_ = std::move(shards);
}

// The stage stays kOver unless the step runs to its end.
MatrixBuilder::Stage MatrixBuilder::begin_step(bool finishing) {
  if (stage_ == Stage::kOver) throw InvalidArgument("the builder has failed or finished");
  if (finishing != (stage_ == Stage::kDone)) {
    throw InvalidArgument("the builder needs ", finishing ? "another pass" : "no more passes");
  }
  return std::exchange(stage_, Stage::kOver);
}

void MatrixBuilder::open_backend_for(Device data_device) {
  backend_ = plan_.open(data_device);
  const bool external = plan_.keep >= ISO_KEEP_BINS_OUTSIDE;
  if (backend_->device().is_gpu()) {
    if (plan_.keep == ISO_KEEP_BINS_IN_FILES) {
      throw NotImplemented(
          "a cache on disk for a GPU (on_host=False) is not implemented; "
          "use on_host=True, or device=\"cpu\", which gives the same model");
    }
    if (external) cache_ = open_pinned(backend_->device().ordinal);
  } else if (external || (!keeps_bins() && plan_.cache_prefix)) {
    if (!plan_.cache_prefix) throw InvalidArgument("cache_prefix is null, but it is required");
    cache_ = open_file_memory(*plan_.cache_prefix);
  }
}

void MatrixBuilder::start_columns(const Schema& schema, int32_t columns) {
  require_columns_to_bin(columns);
  schema_ = schema;
  columns_ = columns;
  if (plan_.reference) match_reference(*plan_.reference, schema_, columns);
  if (!keeps_bins() || quantiles_) return;
  flags_.resize(columns);
  if (!plan_.reference && plan_.max_bin == 0) plan_.max_bin = kDefaultMaxBin;
  quantiles_.emplace(schema_, columns, plan_.max_bin, plan_.reference != nullptr, plan_.threads);
}

// The batch's values on the back end, in the matrix's column order and category codes. `owner` gets
// them if they had to be rewritten.
RowSource MatrixBuilder::conform(const Matrix& batch, const std::string& part,
                                 Floats& owner) const {
  RowSource rows = batch.features()->source(*backend_);
  const Alignment alignment = align(schema_, columns_, batch.schema(), batch.columns(), true);
  if (!alignment.sources.empty()) {
    owner = aligned_rows(*backend_, rows, alignment);
    rows = owner.source();
  }
  // This needs the dictionaries of the whole survey, and once is enough.
  if (passes_ == 1 && !schema_.categories.empty())
    check_codes(rows, batch.schema(), alignment, part);
  return rows;
}

void MatrixBuilder::check_codes(const RowSource& rows, const Schema& own,
                                const Alignment& alignment, const std::string& part) const {
  const Columns values(*backend_, rows);
  std::vector<ColumnRequest> without_dictionary;
  for (int32_t column = 0; column < columns_; ++column) {
    const int32_t place = alignment.sources.empty() ? column : alignment.sources[column].column;
    if (!schema_.has_dictionary(column) || own.has_dictionary(place)) continue;
    without_dictionary.push_back({column, 1, true});
  }
  const auto found = values.summarise({}, without_dictionary);
  for (size_t i = 0; i < found.size(); ++i) {
    if (found[i].complete && found[i].distinct.empty()) continue;
    throw InvalidArgument("data: column ", column_label(schema_, without_dictionary[i].column),
                          " holds bare codes in ", part, ", but named categories elsewhere");
  }
  // Recoding makes such a code missing, which the survey did not count on.
  if (alignment.codes.empty()) return;
  const auto count = [&](const RowSource& source) {
    return source.is_sparse() ? source.entries() : backend_->fingerprint(source.floats).count;
  };
  if (count(rows) == fingerprints_[filled_].count) return;
  throw InvalidArgument("data: ", part, " holds a code that is outside its list of categories");
}

// Lent cuts owe nothing to the weights.
CountedRows MatrixBuilder::counted_rows(const Matrix& batch, const RowSource& rows) const {
  return {*backend_, rows, plan_.reference ? nullptr : batch.cut_weights(*backend_)};
}

// The cuts' first pass is made here too, in the hope that the first batch is typical.
void MatrixBuilder::survey(const Matrix& batch, const std::string& part) {
  if (row_ + batch.rows() > kMaxRows) {
    throw InvalidArgument("data has more than ", kMaxRows, " rows, which is the limit");
  }
  joined_.add(batch.schema(), batch.columns(), part);
  if (row_ == 0) start_columns({batch.schema().names, batch.schema().types, {}}, batch.columns());
  if (!keeps_bins()) return;

  Floats owner = {};
  const RowSource rows = conform(batch, part, owner);
  const CountedRows counted = counted_rows(batch, rows);
  const std::vector<uint32_t> flags = flags_for_cuts(*backend_, rows, counted);
  for (int32_t column = 0; column < columns_; ++column) flags_[column] |= flags[column];
  const float* weights = batch.cut_weights(*backend_);
  if (weights) {
    const Magnitudes own = backend_->count_magnitudes(weights, batch.rows());
    for (int i = 0; i < kMagnitudeClasses; ++i) weights_.count[i] += own.count[i];
    if (row_ == 0) weight_scale_ = weight_scale(own);
  }
  quantiles_->add(*backend_, rows, counted, weight_scale_);
}

// The batch's features with the reference's reading, or null if they have that already.
std::unique_ptr<Matrix> MatrixBuilder::read_as_reference(const Matrix& batch) const {
  if (!plan_.reference) return nullptr;
  const InheritedMissing inherited(batch.schema().reading, plan_.reference->schema().reading);
  if (!inherited.any()) return nullptr;
  Schema schema = batch.schema();
  auto features = std::make_shared<Features>(
      with_inherited_missing(*backend_, batch.features()->source(*backend_), schema, inherited));
  return std::make_unique<Matrix>(std::move(features), std::move(schema), plan_.threads);
}

// The batch's column for each of the matrix's. An open-ended batch can lack the last of these.
std::vector<int32_t> MatrixBuilder::columns_of(const Matrix& batch) const {
  return match_columns(schema_, columns_, batch.schema(), columns_, true, "data", "a batch");
}

void MatrixBuilder::survey_rounding(const Matrix& batch) {
  const std::vector<Rounding>& own = batch.features()->exact().roundings;
  if (own.empty()) return;
  exact_.roundings.resize(columns_);
  const std::vector<int32_t> places = columns_of(batch);
  for (int32_t column = 0; column < columns_; ++column) {
    if (places[column] < batch.columns()) exact_.roundings[column].join(own[places[column]]);
  }
}

void MatrixBuilder::append_exact(const Matrix& batch) {
  if (exact_.kept.empty()) return;
  const Features& own = *batch.features();
  const std::vector<int32_t> places = columns_of(batch);
  for (auto& [column, entries] : exact_.kept) {
    if (places[column] >= batch.columns()) continue;
    for (const ExactEntry& entry :
         own.exact().values(*backend_, own.source(*backend_), places[column])) {
      entries.push_back(ExactEntry::of(entry.value(), row_ + entry.row));
    }
  }
}

void MatrixBuilder::add(const Matrix& given, const ArrayView* ids) {
  const Stage stage = begin_step(false);
  const std::string part = concat("batch ", given_++);
  if (given.features()->only_bins())
    throw InvalidArgument(part, " holds bins, but must hold floats");
  if (stage == Stage::kSurvey) fields_.add(given, ids, part);
  open_ended_ |= given.schema().open_ended;
  if (given.rows() == 0) {
    if (of_empty_batches_.columns() == 0)
      of_empty_batches_.add(given.schema(), given.columns(), part);
    stage_ = stage;
    return;
  }

  if (!backend_) open_backend_for(given.features()->device());
  const std::unique_ptr<Matrix> reread = read_as_reference(given);
  const Matrix& batch = reread ? *reread : given;
  const Fingerprint print = fingerprint(*backend_, batch, ids);
  Floats owner = {};
  if (stage == Stage::kSurvey) {
    survey(batch, part);
    survey_rounding(batch);
    reading_.join(batch.schema().reading);
    fingerprints_.push_back(print);
    present_ += static_cast<int64_t>(print.count);
    any_sparse_ |= batch.features()->source(*backend_).is_sparse();
  } else if (filled_ == fingerprints_.size()) {
    refuse_change("gave more batches", passes_ + 1);
  } else if (print.sum != fingerprints_[filled_].sum) {
    refuse_change("gave other data as " + part, passes_ + 1);
  } else if (stage == Stage::kCuts) {
    const RowSource rows = conform(batch, part, owner);
    quantiles_->add(*backend_, rows, counted_rows(batch, rows), weight_scale_);
  } else {
    store_->append(conform(batch, part, owner));
    append_exact(batch);
  }
  backend_->wait();
  ++filled_;
  row_ += batch.rows();
  stage_ = stage;
}

// Settles the schema. Returns, for each column, whether this shard's survey used other codes.
std::vector<int64_t> MatrixBuilder::join_schemas() {
  const bool no_rows = sum_of(shards(), rows_) == 0;
  const JoinedSchema& own = no_rows ? of_empty_batches_ : joined_;
  const std::string json = schema_to_json(own.schema());
  const std::vector<int32_t> widths = all_gather_values(shards(), own.columns());
  const std::vector<Message> texts = shards().all_gather(to_message(json.data(), json.size()));
  JoinedSchema all;
  for (size_t shard = 0; shard < texts.size(); ++shard) {
    if (widths[shard] == 0) continue;
    const Schema schema =
        schema_from_json({reinterpret_cast<const char*>(texts[shard].data()), texts[shard].size()});
    all.add(schema, widths[shard], concat("shard ", shard));
    if (schema.names != all.schema().names || schema.types.empty() != all.schema().types.empty()) {
      throw InvalidArgument("feature_names or feature_types of shard ", shard,
                            " differ from the first's, but shards must have the same columns in "
                            "the same order");
    }
  }
  if (all.columns() == 0)
    throw InvalidArgument("data: the iterator gave no batch, but must give one");
  check_schema(all.schema(), all.columns());
  start_columns(all.schema(), all.columns());
  std::vector<int64_t> recoded(columns_);
  for (int32_t column = 0; column < columns_; ++column) {
    recoded[column] = all.is_merged(column) || (own.columns() > 0 && own.is_merged(column));
  }
  return recoded;
}

void MatrixBuilder::end_survey() {
  rows_ = row_;
  if (!backend_) open_backend_for(Device::cpu());
  std::vector<int64_t> recoded = join_schemas();
  if (!keeps_bins()) return;
  if (plan_.reference) {
    lent_ = lend_cuts(*plan_.reference, schema_, columns_, *backend_, plan_.max_bin, shards());
    plan_.max_bin = lent_.cuts->max_bin;
  }
  merge_flags(shards(), flags_);
  shards().all_reduce(recoded);
  const double guess =
      std::exchange(weight_scale_, merged_weight_scale(shards(), weights_, rows_ > 0));
  const bool misweighed = shards().all_reduce_max(rows_ > 0 && guess != weight_scale_);
  quantiles_->end_pass(shards());
  for (int32_t column = 0; column < columns_; ++column) {
    const bool stale = schema_.is_categorical(column) ? recoded[column] > 0 : misweighed;
    if (stale) quantiles_->forget(column);
  }
}

// Makes room for the features, unless the cuts need another pass.
MatrixBuilder::Stage MatrixBuilder::next_stage() {
  std::optional<Cuts> cuts;
  if (keeps_bins()) {
    cuts = quantiles_->cuts(flags_, schema_, plan_.max_bin, lent_);
    if (!cuts) return Stage::kCuts;
    quantiles_.reset();
  }
  exact_.roundings = join_roundings(shards(), exact_.roundings);
  exact_.make_room(exact_in_reference(plan_.reference.get(), lent_));
  const bool sparse = any_sparse_ && is_better_sparse(rows_, columns_, present_);
  store_.emplace(backend_, cache_, rows_, columns_, sparse ? std::optional(present_) : std::nullopt,
                 std::move(cuts), plan_.threads);
  return Stage::kFill;
}

bool MatrixBuilder::end_pass() {
  const Stage stage = begin_step(false);
  if (filled_ < fingerprints_.size()) refuse_change("gave fewer batches", passes_ + 1);
  if (stage == Stage::kSurvey) end_survey();
  if (stage == Stage::kCuts) quantiles_->end_pass(shards());
  ++passes_;
  given_ = filled_ = 0;
  row_ = 0;
  stage_ = stage == Stage::kFill ? Stage::kDone : next_stage();
  return stage_ != Stage::kDone;
}

std::shared_ptr<Matrix> MatrixBuilder::finish() {
  begin_step(true);
  const TrimAtEnd trim(*backend_);
  schema_.open_ended = open_ended_;
  schema_.reading = reading_;
  auto matrix = std::make_shared<Matrix>(store_->finish(), std::move(schema_), plan_.threads);
  matrix->features()->set_exact(std::move(exact_));
  fields_.give_to(*matrix);
  return matrix;
}

}  // namespace isoboost
