#include <bit>
#include <optional>

#include "base/error.h"
#include "base/integer_type.h"
#include "base/json.h"
#include "base/text.h"

namespace isoboost {
namespace {

std::optional<int32_t> integer_type_of(char marker) {
  switch (marker) {
    case 'i':
      return ISO_INT8;
    case 'U':
      return ISO_UINT8;
    case 'I':
      return ISO_INT16;
    case 'l':
      return ISO_INT32;
    case 'L':
      return ISO_INT64;
    default:
      return std::nullopt;
  }
}

class UbjsonReader {
 public:
  explicit UbjsonReader(std::string_view bytes) : bytes_(bytes) {}

  Json document() {
    Json json = value(marker(), 0);
    if (remaining() > 0) fail("bytes follow the end of the document");
    return json;
  }

 private:
  // What may follow the opening of an array or object.
  struct Header {
    std::optional<char> type;
    std::optional<size_t> count;
  };

  [[noreturn]] void fail(std::string_view cause) const {
    throw InvalidArgument("Bad UBJSON at byte ", position_, ": ", cause, ".");
  }

  size_t remaining() const { return bytes_.size() - position_; }

  std::string_view next(size_t size) {
    if (size > remaining()) fail("the data is truncated");
    position_ += size;
    return {bytes_.data() + position_ - size, size};
  }
  bool take(char c) {
    const bool found = remaining() > 0 && bytes_[position_] == c;
    position_ += found;
    return found;
  }
  void skip_padding() {
    while (take('N')) continue;
  }
  char marker() {
    skip_padding();
    return next(1).front();
  }

  uint64_t big_endian(size_t size) {
    uint64_t bits = 0;
    for (const char byte : next(size)) bits = bits << 8 | static_cast<uint8_t>(byte);
    return bits;
  }
  int64_t integer(int32_t type) {
    const uint64_t bits = big_endian(size_t{1} << integer_size_log2(type));
    return wrap_integer(static_cast<int64_t>(bits), type);
  }
  float real(char type) {
    if (type == 'D') return static_cast<float>(std::bit_cast<double>(big_endian(8)));
    return std::bit_cast<float>(static_cast<uint32_t>(big_endian(4)));
  }

  // Whatever is counted takes at least a byte, so an absurd count is refused before allocating.
  size_t length() {
    const auto type = integer_type_of(marker());
    if (!type) fail("a length is not an integer");
    const int64_t count = integer(*type);
    if (count < 0) fail(concat("a length is ", count));
    if (static_cast<uint64_t>(count) > remaining()) {
      fail(concat("the data is truncated: a length is ", count, " with ", remaining(),
                  " bytes left"));
    }
    return static_cast<size_t>(count);
  }

  std::string string(size_t size) {
    const std::string_view text = next(size);
    if (!is_utf8(text)) fail("a string is not valid Unicode");
    return std::string(text);
  }

  Json value(char type, int depth) {
    if (const auto integer_type = integer_type_of(type)) return integer(*integer_type);
    switch (type) {
      case 'Z':
        return nullptr;
      case 'T':
        return true;
      case 'F':
        return false;
      case 'd':
      case 'D':
        return real(type);
      case 'C':
        return string(1);
      case 'S':
        return string(length());
      case '[':
      case '{':
        if (depth == kMaxJsonDepth) fail(concat("nesting is deeper than ", kMaxJsonDepth));
        return type == '[' ? array(depth + 1) : object(depth + 1);
      default:
        fail(concat("the type ", in_quotes({&type, 1}), " is unknown"));
    }
  }

  Header header() {
    Header result;
    if (take('$')) {
      const char type = next(1).front();
      // Items of no size would let a few bytes claim any amount of memory.
      if (type == 'Z' || type == 'T' || type == 'F') fail("a container's type has no size");
      result.type = type;
    }
    if (take('#')) {
      result.count = length();
    } else if (result.type) {
      next(1);
      fail("a typed container has no count");
    }
    return result;
  }

  bool has_item(const Header& head, size_t index, char close) {
    if (head.count) return index < *head.count;
    skip_padding();
    return !take(close);
  }
  Json item(const Header& head, int depth) {
    return value(head.type ? *head.type : marker(), depth);
  }

  Json array(int depth) {
    const Header head = header();
    const char type = head.type.value_or('\0');
    if (const auto integer_type = integer_type_of(type)) {
      std::vector<int64_t> values(head.count.value_or(0));
      for (int64_t& entry : values) entry = integer(*integer_type);
      return Json::Integers{std::move(values), *integer_type};
    }
    if (type == 'd' || type == 'D') {
      Json::Floats values(head.count.value_or(0));
      for (float& entry : values) entry = real(type);
      return values;
    }
    Json list = Json::Array();
    for (size_t i = 0; has_item(head, i, ']'); ++i) append_item(list, item(head, depth));
    return list;
  }

  Json object(int depth) {
    const Header head = header();
    Json::Object members;
    while (has_item(head, members.size(), '}')) {
      std::string key = string(length());
      members.emplace_back(std::move(key), item(head, depth));
    }
    return members;
  }

  std::string_view bytes_;
  size_t position_ = 0;
};

}  // namespace

Json read_ubjson(std::string_view bytes) { return UbjsonReader(bytes).document(); }

}  // namespace isoboost
