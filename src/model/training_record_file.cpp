// A model's TrainingRecord as attributes of its file.
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "model/file_parts.h"

namespace isoboost {
namespace {

constexpr std::pair<const char*, bool TrainingRecord::*> kRecordFlags[] = {
    {"isoboost_zeros_absent", &TrainingRecord::zeros_absent},
    {"isoboost_zeros_present", &TrainingRecord::zeros_present},
    {"isoboost_offset", &TrainingRecord::offset},
    {"isoboost_number_categories", &TrainingRecord::number_categories},
    {"isoboost_custom_objective", &TrainingRecord::custom_objective}};

constexpr const char* kCompleteAttribute = "isoboost_complete_with_zeros";

}  // namespace

void write_training_record(const TrainingRecord& record,
                           std::map<std::string, std::string>& attributes) {
  for (const auto& [name, is_set] : kRecordFlags) {
    if (record.*is_set) attributes[name] = std::to_string(1);
  }
  std::string list;
  for (const int32_t feature : record.complete_with_zeros) {
    list += concat(list.empty() ? "" : ",", feature);
  }
  if (!list.empty()) attributes[kCompleteAttribute] = list;
}

void read_training_record(Model& model) {
  for (const auto& [name, is_set] : kRecordFlags) {
    model.record.*is_set = model.attributes.erase(name) > 0;
  }
  const auto list = model.attributes.extract(kCompleteAttribute);
  if (!list) return;
  for (const std::string_view text : split_at(list.mapped(), ',')) {
    const int64_t feature = parse_integer(text).value_or(-1);
    if (feature < 0 || feature >= model.features) {
      throw InvalidArgument("the model's attribute ", kCompleteAttribute,
                            " is damaged: ", in_quotes(text), " is no feature's number");
    }
    model.record.complete_with_zeros.push_back(static_cast<int32_t>(feature));
  }
}

}  // namespace isoboost
