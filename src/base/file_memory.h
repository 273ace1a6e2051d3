// Host memory that lives in files, which the system pages in and out as it is used.
#pragma once

#include <string>

#include "base/memory.h"

namespace isoboost {

// Each allocation is a file whose path starts with `prefix`. The file loses its name at once, so
// its space comes back when the allocation is released, or however the process ends. Its blocks are
// reserved beforehand, so a full disk is an error then, and no fault at a later write.
std::shared_ptr<Memory> open_file_memory(std::string prefix);

}  // namespace isoboost
