#include "data/libsvm.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"

namespace isoboost {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

bool is_blank(char c) { return c == ' ' || c == '\t'; }
bool is_line_end(char c) { return c == '\n' || c == '\r'; }
bool ends_word(char c) { return is_blank(c) || is_line_end(c) || c == '#'; }

class Parser {
 public:
  Parser(std::string_view text, int32_t indexing_mode)
      : at_(text.data()), end_(text.data() + text.size()), mode_(indexing_mode) {}

  LibsvmRows parse() && {
    for (; at_ != end_; ++line_) {
      if (at_word()) read_row();
      finish_line();
    }
    if (mode_ == 1 || (mode_ == -1 && !has_index_zero_ && rows_.columns > 0)) {
      for (int32_t& index : rows_.indices) --index;
      rows_.columns = std::max(rows_.columns - 1, 0);
    }
    return std::move(rows_);
  }

 private:
  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    throw InvalidArgument("line ", line_, ": ", parts..., ".");
  }

  // Skips blanks, and tells whether the line has another word.
  bool at_word() {
    while (at_ != end_ && is_blank(*at_)) ++at_;
    return at_ != end_ && !ends_word(*at_);
  }

  std::string_view rest() const { return {at_, static_cast<size_t>(end_ - at_)}; }

  std::string_view take_word() {
    const char* start = std::exchange(at_, std::find_if(at_, end_, ends_word));
    return {start, static_cast<size_t>(at_ - start)};
  }

  void finish_line() {
    at_ = std::find_if(at_, end_, is_line_end);
    if (at_ != end_) at_ += rest().starts_with("\r\n") ? 2 : 1;
  }

  float number(const char* what, std::string_view text, bool may_be_nan = false) const {
    const auto value = parse_float(text);
    if (value && (std::isfinite(*value) || (may_be_nan && std::isnan(*value)))) return *value;
    refuse("the ", what, " is ", in_quotes(text), ", but must be one finite float32 number",
           text.find(',') == kNowhere ? "" : ", with no comma");
  }

  // A field that only some rows have would leave the others' to guesswork.
  void check_like_first_row(const char* field, bool present, size_t earlier) const {
    if (rows_.labels.empty() || present == (earlier > 0)) return;
    refuse("the row has ", present ? "a " : "no ", field, ", unlike the first row");
  }

  void read_row() {
    if (std::ssize(rows_.labels) == kMaxRows) refuse("there are more than ", kMaxRows, " rows");
    const std::string_view head = take_word();
    const size_t colon = head.find(':');
    const float label = number("label", head.substr(0, colon));
    check_like_first_row("weight (label:weight)", colon != kNowhere, rows_.weights.size());
    if (colon != kNowhere) {
      rows_.weights.push_back(number("weight", head.substr(colon + 1)));
      if (rows_.weights.back() < 0) refuse("the weight in ", in_quotes(head), " is negative");
    }
    const bool has_qid = at_word() && rest().starts_with("qid:");
    check_like_first_row("qid", has_qid, rows_.qid.size());
    if (has_qid) {
      const std::string_view text = take_word().substr(4);
      const auto id = parse_integer(text);
      if (!id) refuse("the qid is ", in_quotes(text), ", but must be a 64-bit integer");
      rows_.qid.push_back(*id);
    }
    rows_.labels.push_back(label);
    entries_.clear();
    while (at_word()) {
      if (!read_plain_entry()) read_any_entry();
    }
    store_entries();
  }

  // The usual entry, in one pass over its bytes.
  bool read_plain_entry() {
    int64_t index = 0;
    const auto [colon, bad_index] = std::from_chars(at_, end_, index);
    if (bad_index != std::errc() || colon == end_ || *colon != ':') return false;
    float value = 0;
    const auto [stop, bad_value] = std::from_chars(colon + 1, end_, value);
    if (bad_value != std::errc() || std::isinf(value)) return false;
    if (stop != end_ && !ends_word(*stop)) return false;
    at_ = stop;
    add_entry(index, value);
    return true;
  }

  void read_any_entry() {
    const std::string_view word = take_word();
    const size_t colon = word.find(':');
    const auto index = parse_integer(word.substr(0, colon));
    if (colon == kNowhere || !index) refuse(in_quotes(word), " is not of the form index:value");
    add_entry(*index, number("value", word.substr(colon + 1), true));
  }

  void add_entry(int64_t index, float value) {
    const int32_t least = mode_ == 1 ? 1 : 0;
    if (index < least || index >= kMaxModelFeatures) {
      refuse("an index is ", index, ", but must be from ", least, " to ", kMaxModelFeatures - 1);
    }
    entries_.emplace_back(static_cast<int32_t>(index), value);
  }

  void store_entries() {
    const auto by_index = [](const Entry& a, const Entry& b) { return a.first < b.first; };
    if (!std::is_sorted(entries_.begin(), entries_.end(), by_index)) {
      std::sort(entries_.begin(), entries_.end(), by_index);
    }
    int32_t last = -1;
    for (const auto& [index, value] : entries_) {
      if (std::exchange(last, index) == index) refuse("the index ", index, " occurs twice");
      has_index_zero_ |= index == 0;
      if (std::isnan(value)) continue;
      rows_.indices.push_back(index);
      rows_.values.push_back(value);
    }
    rows_.columns = std::max(rows_.columns, last + 1);
    rows_.offsets.push_back(std::ssize(rows_.indices));
  }

  using Entry = std::pair<int32_t, float>;

  const char* at_;
  const char* end_;
  int32_t mode_;
  int64_t line_ = 1;
  bool has_index_zero_ = false;
  std::vector<Entry> entries_;  // of the current row
  LibsvmRows rows_;
};

}  // namespace

LibsvmRows parse_libsvm(std::string_view text, int32_t indexing_mode) {
  if (indexing_mode < -1 || indexing_mode > 1) {
    throw InvalidArgument("indexing_mode is ", indexing_mode, ", but must be 0, 1 or -1.");
  }
  return Parser(without_byte_order_mark(text), indexing_mode).parse();
}

}  // namespace isoboost
