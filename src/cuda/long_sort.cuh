// A radix sort of many long queries at once.
#pragma once

#include "base/scratch.h"
#include "cuda/launch.cuh"
#include "math/ranking.h"

namespace isoboost::gpu {

// As Backend::rank_rows, for the queries from by_size[first] on.
void sort_long_queries(const Card& card, const RankInput& input, int32_t first, Ranking out,
                       Scratch& scratch);

}  // namespace isoboost::gpu
