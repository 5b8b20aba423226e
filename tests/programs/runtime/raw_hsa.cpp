// Loads a code object through HSA alone, which it opens as OpenMP's and IREE's runtimes do, so that
// no symbol is interposed. Four loads are frozen, and two are not.
#include <assert.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <hsa/hsa.h>

static void *library;

#define CALL(function, ...) \
  assert(((decltype(&function))dlsym(library, #function))(__VA_ARGS__) == HSA_STATUS_SUCCESS)

static hsa_status_t keep_last(hsa_agent_t agent, void *last) {
  *(hsa_agent_t *)last = agent;
  return HSA_STATUS_SUCCESS;
}

static hsa_executable_t load(const char *path, bool freeze) {
  hsa_agent_t gpu;
  hsa_code_object_reader_t reader;
  hsa_executable_t executable;
  CALL(hsa_iterate_agents, keep_last, &gpu);
  CALL(hsa_code_object_reader_create_from_file, open(path, O_RDONLY), &reader);
  CALL(hsa_executable_create_alt, HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, nullptr,
       &executable);
  CALL(hsa_executable_load_agent_code_object, executable, gpu, reader, nullptr, nullptr);
  if (freeze) CALL(hsa_executable_freeze, executable, nullptr);
  return executable;
}

int main(int, char **arguments) {
  library = dlopen("libhsa-runtime64.so.1", RTLD_NOW);
  assert(library);
  for (int session = 0; session < 2; ++session) {
    CALL(hsa_init);
    CALL(hsa_executable_destroy, load(arguments[1], true));
    load(arguments[1], true);
    load(arguments[1], false);
    // This pair shuts nothing down.
    CALL(hsa_init);
    CALL(hsa_shut_down);
    CALL(hsa_shut_down);
  }
}
