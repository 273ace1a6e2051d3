// XGBoost's model file, as JSON or UBJSON.
#pragma once

#include <string>
#include <string_view>

#include "model/model.h"

namespace isoboost {

enum class FileFormat { kJson, kUbjson };

std::string save_model(const Model& model, FileFormat format);

// Reads either format. The bytes are untrusted: what is returned is safe to predict with.
Model load_model(std::string_view bytes);

}  // namespace isoboost
