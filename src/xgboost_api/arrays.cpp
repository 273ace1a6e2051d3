#include "xgboost_api/arrays.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/system.h"
#include "base/text.h"

namespace isoboost::xgb {
namespace {

// The kind and size in a "typestr", by ISO_* element type.
constexpr std::array<std::string_view, 11> kTypeCodes = {"f4", "f8", "i1", "i2", "i4", "i8",
                                                         "u1", "u2", "u4", "u8", "f2"};
constexpr char kByteOrder = std::endian::native == std::endian::little ? '<' : '>';

int32_t read_element_type(const JsonField& field) {
  const std::string_view text = field.string();
  const std::string_view code = text.substr(text.empty() ? 0 : 1);
  // Booleans, and the bits of a mask, are read as bytes.
  const auto* found = std::ranges::find(kTypeCodes, code == "b1" || code == "t1" ? "u1" : code);
  if (found == kTypeCodes.end()) {
    field.refuse("is ", in_quotes(text),
                 ", but must name booleans, integers or floats of up to 8 bytes, as '<f4' does");
  }
  if (text[0] != kByteOrder && text[0] != '=' && text[0] != '|' && code[1] != '1') {
    field.refuse("is ", in_quotes(text), ", but must have this machine's byte order");
  }
  return static_cast<int32_t>(found - kTypeCodes.begin());
}

// PyTorch and cuDF give no stream, so only CUDA can tell their arrays from the host's. It is asked
// only if the process has loaded the driver, and never about NumPy's arrays, which have "descr".
bool is_unmarked_gpu_array(const JsonField& field, const void* data) {
  const auto version = find_given(field, "version");
  if (field.find("descr") && version && version->integer() >= 3) return false;
  if (!data || !built_with_cuda()) return false;
  if (!os::find_loaded_library("libcuda.so.1")) return false;
  try {
    return device_holding(data).is_gpu();
  } catch (const DeviceError&) {
    return false;  // there is no usable GPU to hold it
  }
}

}  // namespace

IsoArray read_interface(const JsonField& field, Place place) {
  const std::vector<int64_t> data = field.at("data").integers(true);
  if (data.empty()) field.at("data").refuse("must start with an address");
  const std::vector<int64_t> shape = field.at("shape").integers();
  if (shape.empty() || shape.size() > 2 || std::ranges::min(shape) < 0) {
    field.at("shape").refuse("must hold one or two sizes, which are not negative");
  }
  IsoArray array =
      contiguous(reinterpret_cast<const void*>(data[0]), read_element_type(field.at("typestr")),
                 shape[0], shape.size() == 2 ? shape[1] : 1);
  if (const auto given = find_given(field, "strides")) {
    const std::vector<int64_t> strides = given->integers();
    if (strides.size() != shape.size()) given->refuse("must be as long as the shape");
    array.row_stride = strides.front();
    array.column_stride = strides.back();
  }
  const auto stream = field.find("stream");
  if (stream || place == Place::kCuda ||
      (place == Place::kEither && is_unmarked_gpu_array(field, array.data))) {
    array.memory = ISO_CUDA_MEMORY;
    // Null says that no work is pending, which a producer without the key has not promised.
    array.stream = !stream ? kLegacyStream : stream->is<std::nullptr_t>() ? 0 : stream->integer();
  }
  return array;
}

IsoArray read_interface(const char* text, const char* name, Place place) {
  const JsonArgument argument(text, name);
  if (const auto mask = find_given(argument.root(), "mask")) {
    mask->refuse("is given, but only the columns of a table may have a mask");
  }
  return read_interface(argument.root(), place);
}

IsoArray contiguous(const void* data, int32_t type, uint64_t rows, uint64_t columns) {
  const int64_t size = element_bytes(type);
  // The core refuses any shape for which these could wrap.
  return {.data = const_cast<void*>(data),
          .type = type,
          .memory = ISO_HOST_MEMORY,
          .rows = static_cast<int64_t>(rows),
          .columns = static_cast<int64_t>(columns),
          .row_stride = static_cast<int64_t>(columns * size),
          .column_stride = size};
}

Json write_interface(const void* data, int32_t type, std::vector<int64_t> shape) {
  return Json::Object{{"data", Json::Array{reinterpret_cast<int64_t>(data), true}},
                      {"shape", Json::Integers{std::move(shape)}},
                      {"strides", nullptr},
                      {"typestr", kByteOrder + std::string(kTypeCodes.at(type))},
                      {"version", 3}};
}

HostArray::HostArray(const IsoArray& array, std::string_view name)
    : type_(array.type), rows_(array.rows), columns_(array.columns) {
  const ArrayView view = view_array(array, name);
  const int64_t size = element_bytes(type_);
  bytes_.resize(rows_ * columns_ * size);
  if (bytes_.empty()) return;
  const auto* first = static_cast<const char*>(view.data);
  std::vector<char> fetched;
  if (view.device.is_gpu()) {
    const int64_t down = (rows_ - 1) * view.row_stride,
                  across = (columns_ - 1) * view.column_stride;
    const int64_t lowest = std::min<int64_t>(down, 0) + std::min<int64_t>(across, 0);
    const auto gpu = open_gpu(view.device.ordinal);
    gpu->follow_stream(view.stream);
    fetched = download(*gpu, first + lowest, std::abs(down) + std::abs(across) + size);
    first = fetched.data() - lowest;
  }
  if (columns_ == 1 && view.row_stride == size) {
    std::memcpy(bytes_.data(), first, bytes_.size());
    return;
  }
  char* to = bytes_.data();
  for (int64_t row = 0; row < rows_; ++row) {
    for (int64_t column = 0; column < columns_; ++column, to += size) {
      std::memcpy(to, first + row * view.row_stride + column * view.column_stride, size);
    }
  }
}

}  // namespace isoboost::xgb
