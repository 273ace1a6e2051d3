// NumPy's and CUDA's array interfaces as JSON, to and from IsoArray.
#pragma once

#include "xgboost_api/calls.h"

namespace isoboost::xgb {

constexpr uintptr_t kLegacyStream = 1;  // as IsoArray codes it

// Where a function takes its arrays. One whose interface has a stream is always in CUDA memory.
enum class Place : uint8_t { kHost, kCuda, kEither };

// A vector has one column. The array may have a mask, which is not read.
IsoArray read_interface(const JsonField& field, Place place);
// Refuses a mask.
IsoArray read_interface(const char* text, const char* name, Place place);

// Of contiguous row-major values on the host.
IsoArray contiguous(const void* data, int32_t type, uint64_t rows, uint64_t columns = 1);
template <class T>
IsoArray vector_of(const std::vector<T>& values, int32_t type) {
  return contiguous(values.data(), type, values.size());
}
Json write_interface(const void* data, int32_t type, std::vector<int64_t> shape);

// A contiguous copy on the host, in the array's own element type.
class HostArray {
 public:
  HostArray() = default;
  HostArray(const IsoArray& array, std::string_view name);

  IsoArray array() const { return contiguous(bytes_.data(), type_, rows_, columns_); }
  const std::vector<char>& bytes() const { return bytes_; }

 private:
  std::vector<char> bytes_;
  int32_t type_ = ISO_FLOAT32;
  int64_t rows_ = 0;
  int64_t columns_ = 1;
};

}  // namespace isoboost::xgb
