// Lets a model that goes on training learn categories that its first training data did not list.
#pragma once

#include "model/model.h"

namespace isoboost {

// The entries of `given` that `known` lacks, sorted. Empty if one has text and the other integers.
Dictionary unknown_categories(const Dictionary& known, const Dictionary& given);

// Appends categories to a feature's dictionary. They counted as missing so far, and the trees go on
// sending them that way, so no prediction changes.
void add_categories(Model& model, int32_t feature, const Dictionary& added);

}  // namespace isoboost
