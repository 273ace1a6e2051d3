// How a table's values were read, and what a model keeps of that for its later rows.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

namespace isoboost {

// Where a table has its zeros. Parts of a table together have the greatest of their forms.
enum class ZeroForm : uint8_t {
  kUnknown,  // sparse, with no sign of what an absent entry would stand for
  kAbsent,   // sparse, with absent entries and no stored zero
  kStored,   // sparse with stored zeros, so its absent entries are meant as missing
  kDense
};

struct Reading {
  float missing = std::numeric_limits<float>::quiet_NaN();
  bool only_nan = false;  // the caller has said that a model's marker is a value here
  ZeroForm zeros = ZeroForm::kDense;
  bool stores_missing = false;  // it is sparse, and some stored entry is NaN or the marker

  bool has_marker() const { return !std::isnan(missing); }
  // Whether its absent entries may be zeros, which the caller has not called missing.
  bool omits_zeros() const { return zeros == ZeroForm::kAbsent && missing != 0; }
  // Takes in the reading of another part of the same table.
  void join(const Reading& part) {
    if (!has_marker()) missing = part.missing;
    only_nan |= part.only_nan;
    zeros = std::max(zeros, part.zeros);
    stores_missing |= part.stores_missing;
  }
};

// The training rows' marker of missing values is an attribute, which the estimators read too.
inline constexpr const char* kMissingAttribute = "isoboost_missing";

// The rest of what a model knows of its training rows. With none set, it behaves as in XGBoost.
struct TrainingRecord {
  bool zeros_absent = false;                 // they were sparse and stored no zero
  bool zeros_present = false;                // some numeric feature had zeros
  std::vector<int32_t> complete_with_zeros;  // the features with zeros and no missing value
  bool offset = false;                       // base_margin stood in place of the intercept
  bool number_categories = false;            // some categories are numbers other than their codes
  bool custom_objective = false;             // the caller gave the last round's gradients
};

}  // namespace isoboost
