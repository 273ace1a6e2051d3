// Names that the table of parameters lacks: retired ones, other libraries' and typos.
#pragma once

#include <string>
#include <string_view>

namespace isoboost {

// Whether a program that sets it gets the model that it asks for, although the name is ignored.
bool is_harmless(std::string_view name, std::string_view text);

// A sentence that says what to use instead.
std::string advice_on_unknown(std::string_view name);

}  // namespace isoboost
