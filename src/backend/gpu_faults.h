// Why a GPU cannot be used, and the remedy. Numbers are coded as in hardware.h.
#pragma once

#include <string>

namespace isoboost {

std::string cuda_version_text(int version);
std::string capability_text(int capability);

// `driver` is 0 if there is none.
std::string explain_driver(int driver, int built_with);

// For a GPU that none of this build's code runs on.
std::string explain_gpu(int ordinal, int capability);

}  // namespace isoboost
