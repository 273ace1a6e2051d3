// Labels are kept as float32, as margins and predictions are, which some labels do not survive.
#pragma once

#include "kernels/data/array_view.h"

namespace isoboost {

// Throws if float32 would round away most of the differences within a column, as it does for 1e9
// plus a small signal. The labels must be finite. Ordinary ones cost a look at a few rows.
void require_label_precision(const ArrayView& labels);

}  // namespace isoboost
