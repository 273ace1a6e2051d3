// Reads LIBSVM text, whose lines are: label[:weight] [qid:id] index:value ... [# comment]
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace isoboost {

// Compressed sparse rows. Within a row the indices rise, and every value is finite.
struct LibsvmRows {
  int32_t columns = 0;
  std::vector<int64_t> offsets = {0};
  std::vector<int32_t> indices;
  std::vector<float> values;
  std::vector<float> labels;
  std::vector<float> weights;  // for every row or for none, as is `qid`
  std::vector<int64_t> qid;
};

// `indexing_mode` is XGBoost's: with 0 an index is its column, with 1 the first index is 1, and -1
// means 1 unless an index is 0. An entry of NaN is left out. A refusal names its line. The result
// takes a small multiple of the text's size, whatever numbers the text holds.
LibsvmRows parse_libsvm(std::string_view text, int32_t indexing_mode = 0);

}  // namespace isoboost
