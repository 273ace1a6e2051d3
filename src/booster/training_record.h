// Notes in a model how its training rows were read. Every shard must make the same calls.
#pragma once

#include "collective/collective.h"
#include "matrix/matrix.h"
#include "model/model.h"

namespace isoboost {

// NaN if the model has none.
float recorded_marker(const Model& model);

// Records the matrix's marker of missing values, if it has one. Returns whether that is a change.
bool record_marker(Model& model, const Matrix& matrix, Collective& shards);

// If the matrix has a base margin, records that and sets the intercept to a margin of zero.
void record_offset(Model& model, const Matrix& matrix, Collective& shards);

// As record_offset for a model with trees, whose estimated intercept stays for their sake. Returns
// whether that is a change.
bool record_later_offset(Model& model, const Matrix& matrix, Collective& shards);

// `cuts` are the matrix's. The record follows from them wherever the matrix has zeros as values, so
// that a sparse matrix which stores its zeros gives the same record as the dense one.
void record_zeros(Model& model, const Matrix& matrix, const Cuts& cuts, Collective& shards);

void record_categories(Model& model);

}  // namespace isoboost
