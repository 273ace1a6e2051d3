#include "booster/placement.h"
#include "capi/boundary.h"
#include "data/libsvm.h"
#include "data/present.h"
#include "matrix/matrix_builder.h"
#include "matrix/matrix_file.h"
#include "model/schema_json.h"

using namespace isoboost;
using namespace isoboost::capi;

struct IsoBuilder {
  MatrixBuilder builder;
  std::optional<IsoMatrix> reference;
  std::mutex mutex;
};

namespace {

Matrix& unwrap(const IsoMatrix* handle) { return *required(handle, "matrix")->matrix; }

// Calls work(builder) under the locks of the builder, its reference and `batch`, which may be null.
template <class Work>
IsoStatus with_builder(IsoBuilder* handle, const IsoMatrix* batch, Work work) noexcept {
  return guarded([&] {
    const auto locks = lock_for_reading(pointer_to(required(handle, "builder")->reference), batch);
    const std::lock_guard lock(handle->mutex);
    work(handle->builder);
  });
}

// `device` may be null.
Params placement_params(const char* device, int32_t threads) {
  return {.device = device ? parse_device(device) : DeviceChoice{}, .nthread = threads};
}

PresentValues present_values(const Matrix& matrix) {
  return {matrix.features()->source(*open_cpu(1)), matrix.threads()};
}

struct OwnedLibsvm : IsoLibsvm {
  LibsvmRows owner;
};

template <class T>
const T* data_or_null(const std::vector<T>& values) {
  return values.empty() ? nullptr : values.data();
}

}  // namespace

IsoStatus isoboost_libsvm_parse(const char* text, int64_t size, int32_t indexing_mode,
                                IsoLibsvm** out) {
  return guarded([&] {
    required(out, "out");
    if (size < 0) throw InvalidArgument("size is ", size, ", but must not be negative");
    if (size > 0) required(text, "text");
    LibsvmRows rows = parse_libsvm({text, static_cast<size_t>(size)}, indexing_mode);
    // Moving a vector leaves its elements in place.
    *out = new OwnedLibsvm{{std::ssize(rows.labels), rows.columns, rows.offsets.data(),
                            rows.indices.data(), rows.values.data(), data_or_null(rows.labels),
                            data_or_null(rows.weights), data_or_null(rows.qid)},
                           std::move(rows)};
  });
}

void isoboost_libsvm_free(IsoLibsvm* rows) { delete static_cast<OwnedLibsvm*>(rows); }

IsoStatus isoboost_matrix_create(const IsoTable* table, int32_t threads, IsoMatrix** out) {
  return guarded([&] {
    required(out, "out");
    *out = new IsoMatrix{std::make_shared<Matrix>(read_table(table), threads)};
  });
}

IsoStatus isoboost_matrix_create_binned(const IsoTable* table, const IsoArray* weight,
                                        int32_t max_bin, const IsoMatrix* reference,
                                        const char* device, int32_t threads, IsoMatrix** out) {
  return guarded([&] {
    required(out, "out");
    const ReadLock lock = lock_for_reading(reference);
    const Table data = read_table(table);
    const auto weights = read_array(weight, "weight");
    const Params place = placement_params(device, threads);
    const auto bin_on = [&](Backend& backend) {
      *out = new IsoMatrix{std::make_shared<Matrix>(data, backend, pointer_to(weights), max_bin,
                                                    reference ? &unwrap(reference) : nullptr,
                                                    threads)};
    };
    const bool stays = place.device.may_be_several() && data.device.is_gpu();
    const auto backend =
        stays ? open_gpu(data.device.ordinal) : Placement().open(place, data.device);
    try {
      bin_on(*backend);
    } catch (const OutOfMemory&) {
      // Data that is meant for several GPUs need not fit on one.
      if (!place.device.may_be_several() || data.device.is_gpu()) throw;
      bin_on(*open_cpu(threads));
    }
  });
}

IsoStatus isoboost_matrix_slice(const IsoMatrix* matrix, const IsoArray* rows, IsoMatrix** out) {
  return reading(matrix, [&](const Matrix& self) {
    required(out, "out");
    const auto chosen = read_integers(view_array(*required(rows, "rows"), "rindex"), "rindex");
    *out = new IsoMatrix{self.slice(chosen)};
  });
}

IsoStatus isoboost_matrix_get_qid(const IsoMatrix* matrix, const int32_t** numbers, int64_t* size) {
  return reading(matrix, [&](const Matrix& self) {
    const auto& kept = lend(self.queries().query_of_each_row());
    *required(numbers, "numbers") = kept.data();
    *required(size, "size") = std::ssize(kept);
  });
}

void isoboost_matrix_free(IsoMatrix* matrix) { delete matrix; }

IsoStatus isoboost_matrix_shape(const IsoMatrix* matrix, int64_t* rows, int64_t* columns) {
  return guarded([&] {
    *required(rows, "rows") = unwrap(matrix).rows();
    *required(columns, "columns") = unwrap(matrix).columns();
  });
}

IsoStatus isoboost_matrix_set_field(IsoMatrix* matrix, const char* field, const IsoArray* values) {
  return changing(matrix, [&](Matrix& self) {
    const std::string_view name = required(field, "field");
    const auto array = read_array(values, name);
    if (name == "feature_weights") {
      self.set_feature_weights(pointer_to(array));
    } else if (name != "group" && name != "qid") {
      self.set_field(parse_field(name), pointer_to(array));
    } else if (!array || array->rows * array->columns == 0) {
      self.set_queries({});
    } else {
      self.set_queries(name == "qid" ? Queries::from_ids(*array, self.rows())
                                     : Queries::from_sizes(*array, self.rows()));
    }
  });
}

IsoStatus isoboost_matrix_get_group(const IsoMatrix* matrix, const int64_t** sizes,
                                    int64_t* count) {
  return reading(matrix, [&](const Matrix& self) {
    const Queries& grouping = self.queries();
    if (!grouping.in_row_order()) {
      throw InvalidArgument(
          "qid is not sorted, so group sizes cannot say which rows form each query; "
          "use the qid itself, or sort the rows by it");
    }
    const QueriesView queries = grouping.host_view();
    std::vector<int64_t> values(queries.count);
    for (int32_t query = 0; query < queries.count; ++query) values[query] = queries.size(query);
    *required(sizes, "sizes") = lend(std::move(values)).data();
    *required(count, "count") = queries.count;
  });
}

IsoStatus isoboost_matrix_get_field(const IsoMatrix* matrix, const char* field,
                                    const float** values, int64_t* size) {
  return reading(matrix, [&](const Matrix& self) {
    const std::string_view name = required(field, "field");
    const auto& kept = lend(name == "feature_weights" ? self.feature_weights()
                                                      : self.download_field(parse_field(name)));
    *required(values, "values") = kept.data();
    *required(size, "size") = static_cast<int64_t>(kept.size());
  });
}

IsoStatus isoboost_matrix_get_schema(const IsoMatrix* matrix, const char** json) {
  return reading(matrix, [&](const Matrix& self) {
    *required(json, "json") = lend(schema_to_json(self.schema())).c_str();
  });
}

IsoStatus isoboost_matrix_set_schema(IsoMatrix* matrix, const char* json) {
  return changing(matrix, [&](Matrix& self) {
    self.set_schema(schema_from_json(required(json, "json"), self.schema()));
  });
}

IsoStatus isoboost_matrix_get_cuts(const IsoMatrix* matrix, const int64_t** offsets,
                                   const float** edges) {
  return reading(matrix, [&](const Matrix& self) {
    const auto bins = self.features()->existing_bins();
    if (!bins) {
      throw InvalidArgument("the matrix has no cuts yet; train on it or use QuantileDMatrix");
    }
    std::vector<int64_t> starts = {0};
    std::vector<float> values;
    for (size_t feature = 0; feature < bins->cuts().features.size(); ++feature) {
      const auto own = bins->cuts().edges_of(feature);
      values.insert(values.end(), own.begin(), own.end());
      starts.push_back(static_cast<int64_t>(values.size()));
    }
    *required(offsets, "offsets") = lend(std::move(starts)).data();
    *required(edges, "edges") = lend(std::move(values)).data();
  });
}

IsoStatus isoboost_matrix_count_present(const IsoMatrix* matrix, int64_t* count) {
  return reading(matrix, [&](const Matrix& self) {
    *required(count, "count") = present_values(self).count();
  });
}

IsoStatus isoboost_matrix_get_data(const IsoMatrix* matrix, int64_t capacity, int64_t* offsets,
                                   int32_t* columns, float* values) {
  return reading(matrix, [&](const Matrix& self) {
    const PresentValues present = present_values(self);
    if (capacity < present.count()) {
      throw InvalidArgument("capacity is ", capacity, ", but there are ", present.count(),
                            " values");
    }
    std::ranges::copy(present.offsets(), required(offsets, "offsets"));
    if (present.count() > 0)
      present.write(required(columns, "columns"), required(values, "values"));
  });
}

IsoStatus isoboost_matrix_get_exact_column(const IsoMatrix* matrix, int32_t column,
                                           double* values) {
  return reading(matrix, [&](const Matrix& self) {
    required(values, "values");
    const auto& kept = self.features()->exact().kept;
    if (const auto found = kept.find(column); found != kept.end())
      for (const ExactEntry& entry : found->second) values[entry.row] = entry.rounded + entry.rest;
  });
}

IsoStatus isoboost_matrix_save(const IsoMatrix* matrix, void* bytes, int64_t capacity,
                               int64_t* size) {
  return reading(matrix, [&](const Matrix& self) {
    required(size, "size");
    *size = save_matrix(self, static_cast<std::byte*>(bytes), capacity);
  });
}

IsoStatus isoboost_matrix_load(const void* bytes, int64_t size, int32_t threads, IsoMatrix** out) {
  return guarded([&] {
    required(out, "out");
    if (size < 0) throw InvalidArgument("size is ", size, ", but it must not be negative");
    const auto* first = static_cast<const std::byte*>(required(bytes, "bytes"));
    *out = new IsoMatrix{load_matrix({first, static_cast<size_t>(size)}, threads)};
  });
}

IsoStatus isoboost_builder_create(int32_t keep, int32_t max_bin, const IsoMatrix* reference,
                                  const char* device, const char* cache_prefix, int32_t threads,
                                  IsoBuilder** out) {
  return guarded([&] {
    required(out, "out");
    const ReadLock lock = lock_for_reading(reference);
    const Params place = placement_params(device, threads);
    BuildPlan plan = {
        .keep = keep,
        .max_bin = max_bin,
        .reference = reference ? reference->matrix : nullptr,
        .cache_prefix = cache_prefix ? std::optional<std::string>(cache_prefix) : std::nullopt,
        .threads = threads,
        .open = [place](Device data_device) { return Placement().open(place, data_device); }};
    *out = new IsoBuilder{MatrixBuilder(std::move(plan)),
                          reference ? std::optional(*reference) : std::nullopt};
  });
}

IsoStatus isoboost_builder_set_collective(IsoBuilder* builder, IsoCollective* collective) {
  return with_builder(builder, nullptr, [&](MatrixBuilder& self) {
    self.join(required(collective, "collective")->shards);
  });
}

IsoStatus isoboost_builder_add(IsoBuilder* builder, const IsoMatrix* batch, const IsoArray* qid) {
  return with_builder(builder, batch, [&](MatrixBuilder& self) {
    const auto ids = read_array(qid, "qid");
    self.add(unwrap(batch), pointer_to(ids));
  });
}

IsoStatus isoboost_builder_end_pass(IsoBuilder* builder, int32_t* again) {
  return with_builder(builder, nullptr, [&](MatrixBuilder& self) {
    required(again, "again");
    *again = self.end_pass();
  });
}

IsoStatus isoboost_builder_finish(IsoBuilder* builder, IsoMatrix** out) {
  return with_builder(builder, nullptr, [&](MatrixBuilder& self) {
    required(out, "out");
    *out = new IsoMatrix{self.finish()};
  });
}

void isoboost_builder_free(IsoBuilder* builder) { delete builder; }
