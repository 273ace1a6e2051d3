// Proxies, and matrices from the batches of a caller's iterator.
#include <algorithm>

#include "base/limits.h"
#include "xgboost_api/files.h"
#include "xgboost_api/handles.h"

using namespace isoboost;
using namespace isoboost::xgb;

namespace {

// A failure leaves the proxy empty, since not every client checks the return code.
void set_batch(DMatrixHandle handle, const std::function<GivenTable()>& read) {
  auto& proxy = unwrap_as<ProxyHandle>(handle, "proxy");
  proxy.table.reset();
  proxy.table = read();
}

// Runs the caller's iterator. A batch's data and fields never carry over to the next one.
class BatchReader {
 public:
  BatchReader(DataIterHandle iterator, DMatrixHandle proxy, DataIterResetCallback* reset,
              XGDMatrixCallbackNext* next, const JsonArgument& config)
      : iterator_(iterator),
        proxy_(unwrap_as<ProxyHandle>(proxy, "proxy")),
        reset_(required(reset, "reset")),
        next_(required(next, "next")),
        missing_(config.missing()),
        threads_(config.integer("nthread")) {}
  BatchReader(const BatchReader&) = delete;
  BatchReader& operator=(const BatchReader&) = delete;
  ~BatchReader() {
    forget_batch();
    proxy_.schema = {};
  }

  // `reference` and `cache_prefix` may be null.
  std::unique_ptr<MatrixHandle> build(int32_t keep, int32_t max_bin, const IsoMatrix* reference,
                                      const char* cache_prefix) {
    IsoBuilder* made = nullptr;
    check(
        isoboost_builder_create(keep, max_bin, reference, nullptr, cache_prefix, threads_, &made));
    const std::unique_ptr<IsoBuilder, void (*)(IsoBuilder*)> builder(made, isoboost_builder_free);
    for (int32_t again = 1; again;) {
      for (reset_(iterator_); advance();) {
        const auto batch = make_matrix(table(), missing_, threads_);
        give_fields(*batch);
        check(isoboost_builder_add(made, batch->core, capi::pointer_to(field("qid"))));
      }
      check(isoboost_builder_end_pass(made, &again));
    }
    reset_(iterator_);
    auto matrix = std::make_unique<MatrixHandle>();
    check(isoboost_builder_finish(made, &matrix->core));
    return matrix;
  }

  // Clients pass even a plain array as an iterator. One batch is binned straight from the caller's
  // memory, unless queries have weights, which only the builder reads.
  std::unique_ptr<MatrixHandle> bin(int32_t max_bin, const IsoMatrix* reference) {
    reset_(iterator_);
    const bool direct = advance() && !(field("weight") && (field("group") || field("qid")));
    if (!direct || advance()) return build(ISO_KEEP_BINS, max_bin, reference, nullptr);
    reset_(iterator_);
    if (!advance()) throw InvalidArgument("data: the iterator gave no batch after a reset");
    auto matrix = std::make_unique<MatrixHandle>();
    const IsoTable view = table().view(missing_);
    check(isoboost_matrix_create_binned(&view, capi::pointer_to(field("weight")), max_bin,
                                        reference, nullptr, threads_, &matrix->core));
    proxy_.fields.erase("weight");  // which came with the bins
    give_fields(*matrix);
    if (advance()) throw InvalidArgument("data: the iterator gave more batches after a reset");
    reset_(iterator_);
    return matrix;
  }

 private:
  void forget_batch() {
    proxy_.table.reset();
    proxy_.fields.clear();
  }

  bool advance() {
    forget_batch();
    const int more = next_(iterator_);
    if (more < 0) throw InvalidArgument("data: the iterator's next failed, with code ", more);
    return more > 0;
  }

  GivenTable& table() {
    if (!proxy_.table) {
      throw InvalidArgument(
          "data: the iterator's next told of a batch, but gave the proxy no data");
    }
    Schema& schema = proxy_.table->schema;
    schema.names = proxy_.schema.names;
    if (!proxy_.schema.types.empty()) schema.types = proxy_.schema.types;
    return *proxy_.table;
  }

  std::optional<IsoArray> field(const char* name) const {
    const auto found = proxy_.fields.find(name);
    if (found == proxy_.fields.end() || found->second.bytes().empty()) return std::nullopt;
    return found->second.array();
  }

  void give_fields(MatrixHandle& matrix) const {
    if (field("group") && field("qid")) {
      throw InvalidArgument("group and qid are both given, but only one can define the queries");
    }
    for (const auto& [name, values] : proxy_.fields) {
      if (!values.bytes().empty()) set_field(matrix, name.c_str(), values.array());
    }
  }

  DataIterHandle iterator_;
  ProxyHandle& proxy_;
  DataIterResetCallback* reset_;
  XGDMatrixCallbackNext* next_;
  float missing_;
  int32_t threads_;
};

const IsoMatrix* optional_reference(DMatrixHandle handle) {
  return handle ? unwrap_as<MatrixHandle>(handle, "reference").core : nullptr;
}

// The batches of XGDMatrixCreateFromDataIter, end to end.
struct GatheredRows {
  std::vector<int64_t> offsets = {0};
  std::vector<int> indices;
  std::vector<float> values, labels, weights;
  uint64_t columns = 0;
  std::exception_ptr failure;  // an exception must not cross the caller's frames

  void append(const XGBoostBatchCSR& batch) {
    const auto add = [](auto& all, auto part) { all.insert(all.end(), part.begin(), part.end()); };
    if (batch.size > kMaxRows) throw InvalidArgument("a batch has over ", kMaxRows, " rows");
    const auto own = items_at(batch.offset, batch.size + 1, "offset");
    if (own[0] < 0 || !std::ranges::is_sorted(own)) {
      throw InvalidArgument("a batch's offsets must not fall or be negative");
    }
    add(indices, items_at(batch.index, own.back(), "index").subspan(own[0]));
    add(values, items_at(batch.value, own.back(), "value").subspan(own[0]));
    const int64_t shift = offsets.back() - own[0];
    for (const int64_t end : own.subspan(1)) offsets.push_back(end + shift);
    if (batch.label) add(labels, items_at(batch.label, batch.size, "label"));
    if (batch.weight) add(weights, items_at(batch.weight, batch.size, "weight"));
    columns = std::max<uint64_t>(columns, batch.columns);
  }
};

int take_batch(DataHolderHandle holder, XGBoostBatchCSR batch) {
  return answer([&] {
    auto& rows = *static_cast<GatheredRows*>(required(holder, "holder"));
    try {
      rows.append(batch);
    } catch (...) {
      rows.failure = std::current_exception();
      throw;
    }
  });
}

}  // namespace

int XGProxyDMatrixCreate(DMatrixHandle* out) {
  return answer([&] { hand_over(std::make_unique<ProxyHandle>(), out); });
}

int XGProxyDMatrixSetDataDense(DMatrixHandle proxy, const char* data) {
  return answer([&] { set_batch(proxy, [&] { return read_dense(data, Place::kHost); }); });
}

int XGProxyDMatrixSetDataCudaArrayInterface(DMatrixHandle proxy, const char* data) {
  return answer([&] { set_batch(proxy, [&] { return read_dense(data, Place::kCuda); }); });
}

int XGProxyDMatrixSetDataColumnar(DMatrixHandle proxy, const char* data) {
  return answer([&] { set_batch(proxy, [&] { return read_columnar(data, Place::kHost); }); });
}

int XGProxyDMatrixSetDataCudaColumnar(DMatrixHandle proxy, const char* data) {
  return answer([&] { set_batch(proxy, [&] { return read_columnar(data, Place::kCuda); }); });
}

int XGProxyDMatrixSetDataCSR(DMatrixHandle proxy, const char* indptr, const char* indices,
                             const char* values, bst_ulong columns) {
  return answer([&] {
    set_batch(proxy, [&] { return read_sparse(ISO_SPARSE_CSR, indptr, indices, values, columns); });
  });
}

int XGDMatrixCreateFromCallback(DataIterHandle iterator, DMatrixHandle proxy,
                                DataIterResetCallback* reset, XGDMatrixCallbackNext* next,
                                const char* config, DMatrixHandle* out) {
  return answer([&] {
    const JsonArgument options(config, "config");
    const std::string prefix = options.text("cache_prefix");
    BatchReader reader(iterator, proxy, reset, next, options);
    hand_over(reader.build(ISO_KEEP_FLOATS, 0, nullptr, prefix.empty() ? nullptr : prefix.c_str()),
              out);
  });
}

int XGQuantileDMatrixCreateFromCallback(DataIterHandle iterator, DMatrixHandle proxy,
                                        DMatrixHandle reference, DataIterResetCallback* reset,
                                        XGDMatrixCallbackNext* next, const char* config,
                                        DMatrixHandle* out) {
  return answer([&] {
    const JsonArgument options(config, "config");
    BatchReader reader(iterator, proxy, reset, next, options);
    hand_over(reader.bin(options.integer("max_bin"), optional_reference(reference)), out);
  });
}

int XGExtMemQuantileDMatrixCreateFromCallback(DataIterHandle iterator, DMatrixHandle proxy,
                                              DMatrixHandle reference, DataIterResetCallback* reset,
                                              XGDMatrixCallbackNext* next, const char* config,
                                              DMatrixHandle* out) {
  return answer([&] {
    const JsonArgument options(config, "config");
    if (options.real("cache_host_ratio", 1) != 1) {
      throw NotImplemented("a cache partly on the GPU (cache_host_ratio) is not implemented");
    }
    std::string prefix = options.text("cache_prefix");
    if (prefix.empty()) prefix = temporary_prefix();
    const int32_t keep =
        options.flag("on_host", true) ? ISO_KEEP_BINS_OUTSIDE : ISO_KEEP_BINS_IN_FILES;
    BatchReader reader(iterator, proxy, reset, next, options);
    hand_over(reader.build(keep, options.integer("max_bin"), optional_reference(reference),
                           prefix.c_str()),
              out);
  });
}

int XGDMatrixCreateFromDataIter(DataIterHandle iterator, XGBCallbackDataIterNext* next,
                                const char* cache_prefix, float missing, DMatrixHandle* out) {
  return answer([&] {
    required(next, "next");
    if (cache_prefix && *cache_prefix) {
      throw NotImplemented("this function keeps no cache file; use XGDMatrixCreateFromCallback");
    }
    GatheredRows rows;
    for (int more = 1; more != 0;) {
      more = next(iterator, take_batch, &rows);
      if (rows.failure) std::rethrow_exception(rows.failure);
      if (more < 0) throw InvalidArgument("data: the iterator's next failed, with code ", more);
    }
    GivenTable table = sparse_table(ISO_SPARSE_CSR, vector_of(rows.offsets, ISO_INT64),
                                    vector_of(rows.indices, ISO_INT32),
                                    vector_of(rows.values, ISO_FLOAT32), rows.columns);
    if (!rows.weights.empty() && std::ssize(rows.weights) != table.rows()) {
      throw InvalidArgument("some batches have weights, but then all must");
    }
    auto matrix = make_matrix(table, missing, 0);
    set_field(*matrix, "label", vector_of(rows.labels, ISO_FLOAT32));
    set_field(*matrix, "weight", vector_of(rows.weights, ISO_FLOAT32));
    hand_over(std::move(matrix), out);
  });
}
