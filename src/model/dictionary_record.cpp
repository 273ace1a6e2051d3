// The category dictionaries in the model file.
#include <algorithm>
#include <iterator>
#include <numeric>

#include "base/integer_type.h"
#include "base/text.h"
#include "model/file_parts.h"

namespace isoboost {
namespace {

// The file numbers its integer types from kFirstFileType, in this order.
constexpr int64_t kFirstFileType = 9;
constexpr int32_t kFileTypes[] = {ISO_INT8,  ISO_UINT8,  ISO_INT16, ISO_UINT16,
                                  ISO_INT32, ISO_UINT32, ISO_INT64, ISO_UINT64};

// The codes by rising value, as XGBoost 3.5 searches them: it compares strings by unsigned bytes.
std::vector<int64_t> sorted_codes(const Dictionary& dictionary) {
  std::vector<int64_t> codes(dictionary.size());
  std::iota(codes.begin(), codes.end(), 0);
  std::sort(codes.begin(), codes.end(), [&](int64_t a, int64_t b) {
    if (!dictionary.strings.empty()) return dictionary.strings[a] < dictionary.strings[b];
    const bool is_unsigned = dictionary.integer_type == ISO_UINT64;
    return integer_key(dictionary.integers[a], is_unsigned) <
           integer_key(dictionary.integers[b], is_unsigned);
  });
  return codes;
}

Json write_entry(const Dictionary& dictionary) {
  if (!dictionary.integers.empty()) {
    const int32_t type = dictionary.integer_type;
    const int64_t file_type = kFirstFileType + (std::ranges::find(kFileTypes, type) - kFileTypes);
    // The file's integers are signed 64-bit even as text.
    const int32_t stored_type = type == ISO_UINT64 ? ISO_INT64 : type;
    return json_object("type", file_type, "values",
                       Json::Integers{dictionary.integers, stored_type});
  }
  Json::Integers offsets{{}, ISO_INT32};
  // The text is written twice: XGBoost 3.5 warns without the first key, and earlier releases fail
  // without the second.
  Json::Integers bytes{{}, ISO_UINT8};
  Json::Integers signed_bytes{{}, ISO_INT8};
  if (!dictionary.strings.empty()) offsets.values.push_back(0);
  for (const std::string& text : dictionary.strings) {
    for (const char byte : text) {
      bytes.values.push_back(wrap_integer(byte, ISO_UINT8));
      signed_bytes.values.push_back(wrap_integer(byte, ISO_INT8));
    }
    offsets.values.push_back(std::ssize(bytes.values));
  }
  return json_object("offsets", std::move(offsets), "utf8_bytes", std::move(bytes), "values",
                     std::move(signed_bytes));
}

// UBJSON holds unsigned values under the signed type of their width, so either reading is taken.
std::vector<int64_t> read_values(const JsonField& field, int32_t type) {
  const int32_t signed_type = ISO_INT8 + integer_size_log2(type);
  std::vector<int64_t> values = field.integers();
  for (int64_t& value : values) {
    if (value != wrap_integer(value, type) && value != wrap_integer(value, signed_type)) {
      field.refuse("has ", value, ", which does not fit its type");
    }
    value = wrap_integer(value, type);
  }
  return values;
}

Dictionary read_entry(const JsonField& entry, bool may_be_cut) {
  Dictionary dictionary;
  if (const auto type = entry.find("type")) {
    const int64_t file_type = type->integer();
    if (file_type < kFirstFileType || file_type >= kFirstFileType + std::ssize(kFileTypes)) {
      type->refuse("is ", file_type, ", which is no integer type");
    }
    dictionary.integer_type = kFileTypes[file_type - kFirstFileType];
    dictionary.integers = read_values(entry.at("values"), dictionary.integer_type);
    return dictionary;
  }
  const auto whole_text = entry.find("utf8_bytes");
  const auto bytes = read_values(whole_text ? *whole_text : entry.at("values"), ISO_UINT8);
  // The end of cut text is lost, and what remains cannot be told from whole text.
  if (may_be_cut && !whole_text && std::ranges::any_of(bytes, [](int64_t b) { return b > 127; })) {
    entry.refuse(
        "has categories that are not ASCII, and XGBoost before 3.4 cuts such text in the wrong "
        "places when it saves. Train the model again, or put the names back as 'Cut categories' "
        "in docs/model-files.md shows");
  }
  const auto offsets = entry.at("offsets").integers();
  if (offsets.empty() && bytes.empty()) return dictionary;
  check_boundaries(entry.at("offsets"), offsets, bytes.size());
  for (size_t i = 1; i < offsets.size(); ++i) {
    dictionary.strings.emplace_back(bytes.begin() + offsets[i - 1], bytes.begin() + offsets[i]);
    if (!is_utf8(dictionary.strings.back())) entry.refuse("has a category that is not UTF-8");
  }
  return dictionary;
}

bool any_filled(const std::vector<Dictionary>& dictionaries) {
  return std::ranges::any_of(dictionaries, [](const Dictionary& d) { return d.size() > 0; });
}

}  // namespace

Json write_dictionaries(const std::vector<Dictionary>& dictionaries) {
  Json::Array entries;
  Json::Integers segments{{}, ISO_INT32};
  Json::Integers order{{}, ISO_INT32};
  if (any_filled(dictionaries)) {
    segments.values.push_back(0);
    for (const Dictionary& dictionary : dictionaries) {
      entries.push_back(write_entry(dictionary));
      std::ranges::copy(sorted_codes(dictionary), std::back_inserter(order.values));
      segments.values.push_back(std::ssize(order.values));
    }
  }
  return json_object("enc", std::move(entries), "feature_segments", std::move(segments),
                     "sorted_idx", std::move(order));
}

// The segments and the sort order follow from the entries, so they are not read.
std::vector<Dictionary> read_dictionaries(const JsonField& record, bool may_be_cut) {
  std::vector<Dictionary> dictionaries;
  for (const JsonField& entry : record.at("enc").items()) {
    dictionaries.push_back(read_entry(entry, may_be_cut));
  }
  if (!any_filled(dictionaries)) dictionaries.clear();
  return dictionaries;
}

}  // namespace isoboost
