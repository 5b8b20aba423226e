// An HSA tool, built against ROCr's own header, that says when it is called.
#define AMD_INTERNAL_BUILD
#include <hsa_api_trace.h>

#include "expect.h"

static decltype(hsa_executable_destroy) *next_destroy;

extern "C" {
#ifdef PRIORITY
extern const uint32_t HSA_AMD_TOOL_PRIORITY = PRIORITY;
#endif

bool OnLoad(HsaApiTable *api, uint64_t version, uint64_t, const char *const *) {
  printf("%s: load\n", NAME);
  EXPECT_EQ(version, HSA_API_TABLE_MAJOR_VERSION);
  EXPECT_EQ(api->core_->version.minor_id, sizeof(CoreApiTable));
  // An entry near the end shows that none before it is missing.
  hsa_agent_t agent;
  EXPECT_EQ(api->amd_ext_->hsa_amd_queue_get_info_fn(nullptr, HSA_AMD_QUEUE_INFO_AGENT, &agent),
            HSA_STATUS_ERROR_INVALID_QUEUE);

  next_destroy = api->core_->hsa_executable_destroy_fn;
  api->core_->hsa_executable_destroy_fn = [](hsa_executable_t executable) {
    printf("%s: destroy\n", NAME);
    return next_destroy(executable);
  };
  return true;
}

void OnUnload() { printf("%s: unload\n", NAME); }
}
