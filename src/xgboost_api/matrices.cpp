// Matrices from arrays, and their shapes, values and cuts.
#include <limits>

#include "xgboost_api/handles.h"

using namespace isoboost;
using namespace isoboost::xgb;

namespace {

void create_matrix(GivenTable table, const char* config, DMatrixHandle* out) {
  const JsonArgument options(config, "config");
  if (options.integer("data_split_mode") != 0) {
    throw NotImplemented("splitting by column (data_split_mode) is not implemented");
  }
  hand_over(make_matrix(table, options.missing(), options.integer("nthread")), out);
}

void create_from_floats(const float* values, bst_ulong rows, bst_ulong columns, float missing,
                        int threads, DMatrixHandle* out) {
  GivenTable table = dense_table(contiguous(values, ISO_FLOAT32, rows, columns));
  hand_over(make_matrix(table, missing, threads), out);
}

void slice_matrix(DMatrixHandle matrix, const int* rows, bst_ulong count, bool allow_groups,
                  DMatrixHandle* out) {
  read_matrix(matrix, [&](const Matrix& self) {
    if (allow_groups || self.queries().count() == 0) return;
    throw InvalidArgument("the matrix has query groups, so a slice needs allow_groups");
  });
  auto part = std::make_unique<MatrixHandle>();
  const IsoArray chosen = contiguous(rows, ISO_INT32, count);
  check(isoboost_matrix_slice(core_matrix(matrix), &chosen, &part->core));
  hand_over(std::move(part), out);
}

int64_t count_present(DMatrixHandle matrix) {
  int64_t count = 0;
  check(isoboost_matrix_count_present(core_matrix(matrix), &count));
  return count;
}

// A numeric column's bins are bounded by infinities, and a categorical one lists its codes.
void read_bounds(DMatrixHandle matrix, std::vector<bst_ulong>& starts, std::vector<float>& bounds) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const int64_t* offsets = nullptr;
  const float* edges = nullptr;
  check(isoboost_matrix_get_cuts(core_matrix(matrix), &offsets, &edges));
  starts = {0};
  bounds.clear();
  read_matrix(matrix, [&](const Matrix& self) {
    for (int32_t column = 0; column < self.columns(); ++column) {
      const bool numeric = !self.schema().is_categorical(column);
      const int64_t end = offsets[column + 1];
      if (numeric) bounds.push_back(-kInfinity);
      bounds.insert(bounds.end(), edges + std::min(offsets[column] + numeric, end), edges + end);
      if (numeric) bounds.push_back(kInfinity);
      starts.push_back(bounds.size());
    }
  });
}

}  // namespace

int XGDMatrixCreateFromDense(const char* data, const char* config, DMatrixHandle* out) {
  return answer([&] { create_matrix(read_dense(data, Place::kHost), config, out); });
}

int XGDMatrixCreateFromCudaArrayInterface(const char* data, const char* config,
                                          DMatrixHandle* out) {
  return answer([&] { create_matrix(read_dense(data, Place::kCuda), config, out); });
}

int XGDMatrixCreateFromMat(const float* values, bst_ulong rows, bst_ulong columns, float missing,
                           DMatrixHandle* out) {
  return answer([&] { create_from_floats(values, rows, columns, missing, 0, out); });
}

int XGDMatrixCreateFromMat_omp(const float* values, bst_ulong rows, bst_ulong columns,
                               float missing, DMatrixHandle* out, int threads) {
  return answer([&] { create_from_floats(values, rows, columns, missing, threads, out); });
}

int XGDMatrixCreateFromCSR(const char* indptr, const char* indices, const char* values,
                           bst_ulong columns, const char* config, DMatrixHandle* out) {
  return answer([&] {
    create_matrix(read_sparse(ISO_SPARSE_CSR, indptr, indices, values, columns), config, out);
  });
}

int XGDMatrixCreateFromCSC(const char* indptr, const char* indices, const char* values,
                           bst_ulong rows, const char* config, DMatrixHandle* out) {
  return answer([&] {
    create_matrix(read_sparse(ISO_SPARSE_CSC, indptr, indices, values, rows), config, out);
  });
}

int XGDMatrixCreateFromColumnar(const char* data, const char* config, DMatrixHandle* out) {
  return answer([&] { create_matrix(read_columnar(data, Place::kHost), config, out); });
}

int XGDMatrixCreateFromCudaColumnar(const char* data, const char* config, DMatrixHandle* out) {
  return answer([&] { create_matrix(read_columnar(data, Place::kCuda), config, out); });
}

int XGDMatrixSliceDMatrix(DMatrixHandle matrix, const int* rows, bst_ulong count,
                          DMatrixHandle* out) {
  return answer([&] { slice_matrix(matrix, rows, count, false, out); });
}

int XGDMatrixSliceDMatrixEx(DMatrixHandle matrix, const int* rows, bst_ulong count,
                            DMatrixHandle* out, int allow_groups) {
  return answer([&] { slice_matrix(matrix, rows, count, allow_groups != 0, out); });
}

int XGDMatrixFree(DMatrixHandle matrix) {
  return answer([&] {
    Handle* proxy = as_proxy(matrix);
    delete (proxy ? proxy : &unwrap_as<MatrixHandle>(matrix, "matrix"));
  });
}

int XGDMatrixNumRow(DMatrixHandle matrix, bst_ulong* out) {
  return answer([&] { *required(out, "out") = shape_at(matrix).first; });
}

int XGDMatrixNumCol(DMatrixHandle matrix, bst_ulong* out) {
  return answer([&] { *required(out, "out") = shape_at(matrix).second; });
}

int XGDMatrixNumNonMissing(DMatrixHandle matrix, bst_ulong* out) {
  return answer([&] { *required(out, "out") = count_present(matrix); });
}

int XGDMatrixDataSplitMode(DMatrixHandle matrix, bst_ulong* out) {
  return answer([&] {
    shape_at(matrix);  // which checks the handle
    *required(out, "out") = 0;
  });
}

int XGDMatrixGetDataAsCSR(DMatrixHandle matrix, const char* /*config*/, bst_ulong* indptr,
                          unsigned* indices, float* values) {
  return answer([&] {
    // The caller has promised room for all.
    check(isoboost_matrix_get_data(core_matrix(matrix), INT64_MAX,
                                   reinterpret_cast<int64_t*>(indptr),
                                   reinterpret_cast<int32_t*>(indices), values));
  });
}

int XGDMatrixGetQuantileCut(DMatrixHandle matrix, const char* /*config*/, const char** indptr,
                            const char** bounds) {
  return answer([&] {
    Lent& cuts = unwrap_as<MatrixHandle>(matrix, "matrix").lent("cuts");
    read_bounds(matrix, cuts.sizes, cuts.floats);
    cuts.texts = {
        write_json(write_interface(cuts.sizes.data(), ISO_UINT64, {std::ssize(cuts.sizes)})),
        write_json(write_interface(cuts.floats.data(), ISO_FLOAT32, {std::ssize(cuts.floats)}))};
    *required(indptr, "indptr") = cuts.texts[0].c_str();
    *required(bounds, "bounds") = cuts.texts[1].c_str();
  });
}
