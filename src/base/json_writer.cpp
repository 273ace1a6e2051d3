#include <charconv>
#include <concepts>

#include "base/json.h"
#include "base/text.h"

namespace isoboost {
namespace {

struct JsonWriter {
  void operator()(const Json& json) { std::visit(*this, json.value); }
  void operator()(std::nullptr_t) { out += "null"; }
  void operator()(bool flag) { out += flag ? "true" : "false"; }
  void operator()(float real) { append_float(out, real); }

  void operator()(std::integral auto integer) {
    char buffer[24];
    const char* end = std::to_chars(buffer, std::end(buffer), integer).ptr;
    out.append(buffer, static_cast<size_t>(end - buffer));
  }

  // Backspace and form feed take the long escape, as XGBoost's reader lacks the short ones.
  void operator()(const std::string& text) {
    constexpr std::string_view kSpecial = "\"\\\n\r\t";
    constexpr std::string_view kLetters = "\"\\nrt";
    constexpr std::string_view kHex = "0123456789abcdef";
    out += '"';
    for (const char c : text) {
      const auto byte = static_cast<uint8_t>(c);
      if (const size_t index = kSpecial.find(c); index != std::string_view::npos) {
        out += {'\\', kLetters[index]};
      } else if (byte < ' ') {
        out += {'\\', 'u', '0', '0', kHex[byte >> 4], kHex[byte & 15]};
      } else {
        out += c;
      }
    }
    out += '"';
  }

  void operator()(const Json::Object::value_type& member) {
    (*this)(member.first);
    out += ':';
    (*this)(member.second);
  }
  void operator()(const Json::Object& members) { sequence('{', members, '}'); }
  void operator()(const Json::Array& items) { sequence('[', items, ']'); }
  void operator()(const Json::Floats& reals) { sequence('[', reals, ']'); }

  void operator()(const Json::Integers& integers) {
    const auto& values = integers.values;
    if (integers.type == ISO_UINT64) {
      sequence('[', std::vector<uint64_t>(values.begin(), values.end()), ']');
    } else {
      sequence('[', values, ']');
    }
  }

  template <class Item>
  void sequence(char open, const std::vector<Item>& items, char close) {
    out += open;
    for (size_t i = 0; i < items.size(); ++i) {
      if (i > 0) out += ',';
      (*this)(items[i]);
    }
    out += close;
  }

  std::string out;
};

}  // namespace

std::string write_json(const Json& json) {
  JsonWriter writer;
  writer(json);
  return std::move(writer.out);
}

}  // namespace isoboost
