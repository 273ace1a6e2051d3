// Prediction from the compact layout.
#pragma once

#include "backend/cuda/runtime/launch.cuh"
#include "kernels/data/row_source.h"
#include "kernels/predict/forest_walk.h"

namespace isoboost::gpu {

// As Backend::add_leaves. Returns false, with nothing done, if the rows cannot be staged or are not
// worth it.
bool add_compact_leaves(const Gpu& gpu, const ForestView& forest, const RowSource& rows,
                        float* margins);

}  // namespace isoboost::gpu
