// The steps of growing a tree that differ for sparse bins.
#pragma once

#include "backend/cpu/tree/histogram.h"

namespace isoboost::cpu {

// sparse_histogram.cpp. As build_histograms.
void build_sparse_histograms(const TrainingBins& bins, std::span<const HistogramRequest> requests,
                             Scratch& scratch, int threads);

// sparse_bins.cpp. Writes a feature's bin to column[offset] for each offset of the run, and perhaps
// for others between its first and its last. The run is not empty.
void spread_column(const TrainingBins& bins, int32_t feature, RowRun run, uint16_t* column);

}  // namespace isoboost::cpu
