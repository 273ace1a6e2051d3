#include <charconv>
#include <limits>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

namespace isoboost {
namespace {

void append_utf8(std::string& out, uint32_t code) {
  const int continuations = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  constexpr uint32_t kLead[] = {0, 0xc0, 0xe0, 0xf0};
  out += static_cast<char>(kLead[continuations] | code >> (6 * continuations));
  for (int i = continuations - 1; i >= 0; --i) {
    out += static_cast<char>(0x80 | (code >> (6 * i) & 0x3f));
  }
}

class JsonReader {
 public:
  explicit JsonReader(std::string_view text) : text_(text) {}

  Json document() {
    Json json = value(0);
    skip_spaces();
    if (!at_end()) fail("text follows the end of the document");
    return json;
  }

 private:
  [[noreturn]] void fail(std::string_view cause) const {
    throw InvalidArgument("Bad JSON at byte ", position_, ": ", cause, ".");
  }
  [[noreturn]] void fail_expecting(std::string_view what) const {
    if (at_end()) fail(concat("the text is truncated where ", what, " should follow"));
    fail(concat("expected ", what, ", found ", in_quotes(text_.substr(position_, 12))));
  }

  bool at_end() const { return position_ == text_.size(); }
  char peek() const { return at_end() ? '\0' : text_[position_]; }
  bool at_digit() const { return peek() >= '0' && peek() <= '9'; }

  bool take(char c) {
    const bool found = peek() == c;
    position_ += found;
    return found;
  }
  bool take(std::string_view word) {
    const bool found = text_.substr(position_).starts_with(word);
    if (found) position_ += word.size();
    return found;
  }
  void skip_spaces() {
    while (peek() == ' ' || peek() == '\n' || peek() == '\r' || peek() == '\t') ++position_;
  }
  bool take_token(char c) {
    skip_spaces();
    return take(c);
  }

  Json value(int depth) {
    skip_spaces();
    if (at_digit()) return number();
    if (peek() == '-') return take("-Infinity") ? -kInfinity : number();
    if (peek() == '"') return string();
    if (peek() == '[' || peek() == '{') {
      if (depth == kMaxJsonDepth) fail(concat("nesting is deeper than ", kMaxJsonDepth));
      return text_[position_++] == '[' ? array(depth + 1) : object(depth + 1);
    }
    if (take("true")) return true;
    if (take("false")) return false;
    if (take("null")) return nullptr;
    if (take("NaN")) return std::numeric_limits<float>::quiet_NaN();
    if (take("Infinity")) return kInfinity;
    fail_expecting("a value");
  }

  Json array(int depth) {
    Json list = Json::Array();
    if (take_token(']')) return list;
    do {
      append_item(list, value(depth));
    } while (take_token(','));
    if (!take(']')) fail_expecting("',' or ']'");
    return list;
  }

  Json object(int depth) {
    Json::Object members;
    if (take_token('}')) return members;
    do {
      std::string key = string();
      if (!take_token(':')) fail_expecting("':'");
      members.emplace_back(std::move(key), value(depth));
    } while (take_token(','));
    if (!take('}')) fail_expecting("',' or '}'");
    return members;
  }

  void digits() {
    if (!at_digit()) fail_expecting("a digit");
    while (at_digit()) ++position_;
  }

  Json number() {
    const size_t start = position_;
    take('-');
    if (!take('0')) digits();
    const size_t integer_end = position_;
    if (take('.')) digits();
    if (take('E') || take('e')) {
      if (!take('-')) take('+');
      digits();
    }
    const std::string_view literal = text_.substr(start, position_ - start);
    if (position_ == integer_end) {
      const char* end = literal.data() + literal.size();
      if (int64_t n = 0; std::from_chars(literal.data(), end, n).ec == std::errc()) return n;
      if (uint64_t n = 0; std::from_chars(literal.data(), end, n).ec == std::errc()) return n;
    }
    if (const auto real = parse_float(literal)) return *real;
    fail(concat("the number ", in_quotes(literal), " is out of range"));
  }

  std::string string() {
    if (!take_token('"')) fail_expecting("a string");
    std::string text;
    while (!take('"')) {
      if (static_cast<uint8_t>(peek()) < ' ') fail_expecting("the rest of a string");
      if (take('\\')) {
        append_utf8(text, escape());
      } else {
        text += text_[position_++];
      }
    }
    if (!is_utf8(text)) fail("a string is not valid Unicode");
    return text;
  }

  // The character that follows a backslash. Half a surrogate pair fails the caller's UTF-8 check.
  uint32_t escape() {
    constexpr std::string_view kLetters = "\"\\/bfnrt";
    constexpr std::string_view kMeanings = "\"\\/\b\f\n\r\t";
    if (const size_t index = kLetters.find(peek()); index != std::string_view::npos) {
      ++position_;
      return static_cast<uint8_t>(kMeanings[index]);
    }
    if (!take('u')) fail_expecting("an escape");
    const uint32_t high = code_unit();
    if ((high & 0xfc00) != 0xd800 || !take("\\u")) return high;
    const uint32_t low = code_unit();
    if ((low & 0xfc00) != 0xdc00) return high;
    return 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));
  }

  uint32_t code_unit() {
    const std::string_view hex = text_.substr(position_, 4);
    uint32_t unit = 0;
    const char* stop = std::from_chars(hex.data(), hex.data() + hex.size(), unit, 16).ptr;
    position_ += static_cast<size_t>(stop - hex.data());
    if (stop - hex.data() != 4) fail_expecting("a hexadecimal digit");
    return unit;
  }

  static constexpr float kInfinity = std::numeric_limits<float>::infinity();

  std::string_view text_;
  size_t position_ = 0;
};

}  // namespace

Json read_json(std::string_view text) { return JsonReader(text).document(); }

}  // namespace isoboost
