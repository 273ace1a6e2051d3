// A radix sort of many long queries at once.
#pragma once

#include "backend/cuda/runtime/launch.cuh"
#include "base/scratch.h"
#include "kernels/metric/ranking.h"

namespace isoboost::gpu {

// As Backend::rank_rows, for the queries from by_size[first] on.
void sort_long_queries(const Gpu& gpu, const RankInput& input, int32_t first, Ranking out,
                       Scratch& scratch);

}  // namespace isoboost::gpu
