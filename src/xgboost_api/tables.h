// Features in each of XGBoost's forms, as an IsoTable.
#pragma once

#include "xgboost_api/arrays.h"

namespace isoboost::xgb {

// Points to the caller's arrays, except for columns whose missing values had to be filled in.
struct GivenTable {
  std::vector<IsoArray> blocks;
  std::optional<IsoSparse> sparse;
  Schema schema;
  std::vector<Buffer<double>> filled;

  int64_t rows() const { return sparse ? sparse->rows : blocks[0].rows; }
  int64_t columns() const;
  // The result points into this object.
  IsoTable view(float missing);

 private:
  std::string schema_text_;
};

GivenTable dense_table(const IsoArray& values);
// A `breadth`, which counts the columns of CSR or the rows of CSC, of 0 is found from the indices.
GivenTable sparse_table(int32_t format, const IsoArray& indptr, const IsoArray& indices,
                        const IsoArray& values, uint64_t breadth);

GivenTable read_dense(const char* data, Place place);
GivenTable read_sparse(int32_t format, const char* indptr, const char* indices, const char* values,
                       uint64_t breadth);
// The schema has types only if some column is categorical.
GivenTable read_columnar(const char* data, Place place);

}  // namespace isoboost::xgb
