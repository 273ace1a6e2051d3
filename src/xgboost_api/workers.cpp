// XGBoost's tracker, which we lack, and its communicator, in which a process is the only worker.
#include "base/system.h"
#include "xgboost_api/calls.h"

using namespace isoboost;
using namespace isoboost::xgb;

namespace {

void refuse_tracker() {
  throw NotImplemented(
      "XGBoost's tracker is not implemented, so workers cannot be joined through this API. Use "
      "device='cuda:all' for the GPUs of one machine, and isoboost.dask or "
      "isoboost_collective_create for several machines.");
}

// What one worker shares with itself is already in place.
int share_with_self(const void* data, size_t size) {
  return answer([&] { items_at(static_cast<const char*>(data), size, "data"); });
}

}  // namespace

int XGTrackerCreate(const char* /*config*/, TrackerHandle* /*out*/) {
  return answer(refuse_tracker);
}

int XGTrackerWorkerArgs(TrackerHandle /*tracker*/, const char** /*json*/) {
  return answer(refuse_tracker);
}

int XGTrackerRun(TrackerHandle /*tracker*/, const char* /*config*/) {
  return answer(refuse_tracker);
}

int XGTrackerWaitFor(TrackerHandle /*tracker*/, const char* /*config*/) {
  return answer(refuse_tracker);
}

int XGTrackerFree(TrackerHandle /*tracker*/) { return answer(refuse_tracker); }

int XGCommunicatorInit(const char* config) {
  return answer([&] {
    // To go on alone would leave each worker with a model of its own rows.
    const JsonArgument options(config, "config");
    for (const char* key : {"dmlc_tracker_uri", "DMLC_TRACKER_URI", "federated_server_address"}) {
      if (find_given(options.root(), key)) refuse_tracker();
    }
  });
}

int XGCommunicatorFinalize() { return 0; }

int XGCommunicatorGetRank() { return 0; }

int XGCommunicatorGetWorldSize() { return 1; }

int XGCommunicatorIsDistributed() { return 0; }

int XGCommunicatorPrint(const char* message) {
  return answer([&] { log_line(required(message, "message")); });
}

int XGCommunicatorGetProcessorName(const char** name) {
  return answer([&] {
    std::string& host = os::per_thread<std::string, struct HostName>();
    host = os::host_name();
    *required(name, "name") = host.c_str();
  });
}

int XGCommunicatorBroadcast(void* data, size_t size, int root) {
  if (root == 0) return share_with_self(data, size);
  return answer([&] { throw InvalidArgument("root is ", root, ", but the only worker is 0"); });
}

int XGCommunicatorAllreduce(void* data, size_t count, int /*type*/, int /*operation*/) {
  return share_with_self(data, count);
}

int XGCommunicatorAllgather(void* data, size_t size) { return share_with_self(data, size); }

int XGCommunicatorSignalError() { return 0; }
