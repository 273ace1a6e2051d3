#include "capi/boundary.h"

#include <cstdio>

#include "data/sparse.h"
#include "model/schema_json.h"

namespace isoboost::capi {
namespace {

// A fixed size, so that recording a failure cannot itself fail.
thread_local std::array<char, 2048> last_error = {};

IsoStatus record(IsoStatus status, const char* message) {
  std::snprintf(last_error.data(), last_error.size(), "%s", message);
  return status;
}

}  // namespace

IsoStatus record_failure() noexcept {
  // Another thread's error must not hide an interrupt, which the caller's check has used up.
  if (call_was_interrupted()) return record(ISO_INTERRUPTED, "the call was interrupted");
  try {
    throw;
  } catch (const Error& error) {
    return record(error.status(), error.what());
  } catch (const std::bad_alloc&) {
    return record(ISO_OUT_OF_MEMORY, "out of host memory");
  } catch (const std::exception& error) {
    return record(ISO_INTERNAL_ERROR, error.what());
  } catch (...) {
    return record(ISO_INTERNAL_ERROR, "an exception of unknown type");
  }
}

Table read_table(const IsoTable* table) {
  const char* schema = required(table, "table")->schema;
  Schema parsed = schema ? schema_from_json(schema) : Schema{};
  if (!table->sparse) return view_table(*table, std::move(parsed));
  if (table->block_count != 0) {
    throw InvalidArgument(
        "the table has sparse features and a block_count of ", table->block_count,
        ", but it may have only one kind; set sparse to NULL or block_count to 0");
  }
  return view_sparse_table(*table->sparse, table->missing, std::move(parsed));
}

ParamList read_params(const char* const* names, const char* const* values, int64_t count) {
  if (count < 0) throw InvalidArgument("count is ", count, ", but it must not be negative");
  ParamList list;
  for (int64_t i = 0; i < count; ++i) {
    list.emplace_back(required(required(names, "names")[i], "a name"),
                      required(required(values, "values")[i], "a value"));
  }
  return list;
}

std::optional<ArrayView> read_array(const IsoArray* array, std::string_view name) {
  if (!array) return std::nullopt;
  return view_array(*array, name);
}

}  // namespace isoboost::capi

using namespace isoboost;
using namespace isoboost::capi;

IsoStatus isoboost_sparse_table(const IsoSparse* sparse, float missing, const char* schema,
                                IsoTable* out) {
  return guarded([&] {
    *required(out, "out") = {nullptr, 0, missing, schema, required(sparse, "sparse")};
  });
}

IsoStatus isoboost_set_interrupt_check(IsoInterruptCheck check, void* context) {
  return guarded([&] { set_interrupt_check(check, context); });
}

const char* isoboost_last_error() { return last_error.data(); }

const char* isoboost_next_warning() {
  std::string& kept = os::per_thread<std::string, struct LastWarning>();
  std::optional<std::string> warning = take_warning();
  if (!warning) return nullptr;
  kept = std::move(*warning);
  return kept.c_str();
}
