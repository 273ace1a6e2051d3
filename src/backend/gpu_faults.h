// Why a GPU cannot be used, and the remedy. Numbers are coded as in hardware.h.
#pragma once

#include <string>

namespace isoboost {

std::string cuda_version_text(int version);
std::string capability_text(int capability);

// `driver` is 0 if there is none.
std::string explain_driver(int driver, int built_with);

// For a card that none of this build's code runs on.
std::string explain_card(int ordinal, int capability);

}  // namespace isoboost
