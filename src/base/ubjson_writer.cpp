#include <bit>

#include "base/integer_type.h"
#include "base/json.h"

namespace isoboost {
namespace {

char marker_of(int32_t type) { return type == ISO_UINT8 ? 'U' : "iIlL"[integer_size_log2(type)]; }

struct UbjsonWriter {
  void operator()(std::nullptr_t) { out += 'Z'; }
  void operator()(bool flag) { out += flag ? 'T' : 'F'; }
  void operator()(uint64_t integer) { (*this)(static_cast<int64_t>(integer)); }

  void operator()(int64_t integer) {
    int32_t type = ISO_INT8;
    while (wrap_integer(integer, type) != integer) ++type;
    out += marker_of(type);
    payload(integer, type);
  }

  void operator()(float real) {
    out += 'd';
    payload(real);
  }

  void operator()(const std::string& text) {
    out += 'S';
    payload(text);
  }

  void operator()(const Json::Object& members) {
    out += '{';
    for (const auto& [key, member] : members) {
      payload(key);
      std::visit(*this, member.value);
    }
    out += '}';
  }

  void operator()(const Json::Array& items) {
    out += "[#";
    length(items.size());
    for (const Json& item : items) std::visit(*this, item.value);
  }

  void operator()(const Json::Integers& integers) {
    out += {'[', '$', marker_of(integers.type), '#'};
    length(integers.values.size());
    for (const int64_t integer : integers.values) payload(integer, integers.type);
  }

  void operator()(const Json::Floats& reals) {
    out += "[$d#";
    length(reals.size());
    for (const float real : reals) payload(real);
  }

  void length(size_t size) {
    out += 'L';
    payload(static_cast<int64_t>(size), ISO_INT64);
  }

  void payload(int64_t integer, int32_t type) {
    for (int shift = (8 << integer_size_log2(type)) - 8; shift >= 0; shift -= 8) {
      out += static_cast<char>(integer >> shift);
    }
  }
  void payload(float real) { payload(std::bit_cast<int32_t>(real), ISO_INT32); }
  void payload(const std::string& text) {
    length(text.size());
    out += text;
  }

  std::string out;
};

}  // namespace

std::string write_ubjson(const Json& json) {
  UbjsonWriter writer;
  std::visit(writer, json.value);
  return std::move(writer.out);
}

}  // namespace isoboost
