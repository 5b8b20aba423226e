// Libraries that a program may have beside the runtime, chosen by a macro.
#include <stdlib.h>

#ifdef ROCPROFILER
// What marks a tool of rocprofiler-sdk.
extern "C" void *rocprofiler_configure() { return nullptr; }
#endif

#ifdef ABORTS
// It dies with the dynamic loader's lock.
__attribute__((constructor)) static void start() { abort(); }
#endif

#ifdef UNLISTABLE
// An HSA tool under which no executable can be listed while the file "unlistable" exists.
#define AMD_INTERNAL_BUILD
#include <hsa_api_trace.h>
#include <unistd.h>

extern "C" bool OnLoad(HsaApiTable *api, uint64_t, uint64_t, const char *const *) {
  static auto next = api->core_->hsa_executable_iterate_symbols_fn;
  api->core_->hsa_executable_iterate_symbols_fn = [](auto... arguments) {
    return access("unlistable", F_OK) ? next(arguments...) : HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  };
  return true;
}
#endif
