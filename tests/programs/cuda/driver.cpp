// Scenarios for the driver API, on a GPU or on the mock driver. The modules are in $KIT.
//
// It links to the driver or, with -DLOOK_UP, finds it as cudart does.
#include <cuda.h>

#include <fstream>
#include <iterator>
#include <string>

#include "../include/endings.h"
#include "scenario.h"
#include "tally.h"

#ifdef LOOK_UP
void *look_up(const char *name) {
  static void *driver = dlopen("libcuda.so.1", RTLD_NOW);
  static auto get = (decltype(&cuGetProcAddress))dlsym(driver, "cuGetProcAddress_v2");
  void *function = nullptr;
  CHECK(get(name, &function, CUDA_VERSION, 0, nullptr));
  return function;
}
#define CU(name) ((decltype(&name))look_up(#name))
#else
#define CU(name) name
#endif

#ifdef LOOK_UP
// What the plugin adds to a file with `<<<>>>`, which the mock driver cannot run.
extern "C" __attribute__((weak)) int __gpupgo_host_event(unsigned event, const char *text);

__attribute__((constructor)) static void announce() {
  if (__gpupgo_host_event) __gpupgo_host_event(7, nullptr);
}
#endif

std::string path_of(const char *ending) { return getenv("KIT") + std::string("/module.") + ending; }

std::string contents_of(const char *ending) {
  std::ifstream file(path_of(ending), std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

void use_primary(CUdevice device = 0) {
  CUcontext context;
  CHECK(CU(cuInit)(0));
  CHECK(CU(cuDevicePrimaryCtxRetain)(&context, device));
  CHECK(CU(cuCtxSetCurrent)(context));
}

CUcontext use_new_context() {
  CUcontext context;
  CHECK(CU(cuInit)(0));
  CHECK(CU(cuCtxCreate)(&context, nullptr, 0, 0));
  return context;
}

CUmodule load_module(const char *ending = "cubin") {
  CUmodule module;
  CHECK(CU(cuModuleLoad)(&module, path_of(ending).c_str()));
  return module;
}

CUlibrary load_library(const char *ending = "fatbin") {
  CUlibrary library;
  CHECK(CU(cuLibraryLoadFromFile)(&library, path_of(ending).c_str(), 0, 0, 0, 0, 0, 0));
  return library;
}

void launch_uncounted(CUmodule module, unsigned threads, Manner manner = Manner::Quick) {
  CUfunction function;
  void *arguments[] = {&manner};
  CHECK(CU(cuModuleGetFunction)(&function, module, TALLY));
  CHECK(CU(cuLaunchKernel)(function, 1, 1, 1, threads, 1, 1, 0, 0, arguments, nullptr));
}

void launch(CUmodule module, unsigned threads, Manner manner = Manner::Quick) {
  launch_uncounted(module, threads, manner);
  expect(threads);
}

void launch(CUlibrary library, unsigned threads, Manner manner = Manner::Quick) {
  CUmodule module;
  CHECK(CU(cuLibraryGetModule)(&module, library));
  launch(module, threads, manner);
}

// Every kind of image through every way of loading. The driver keeps no copy that we could read.
void images() {
  use_primary();
  unsigned threads = 0;
  for (const char *ending : {"ptx", "cubin", "fatbin", "lz4.fatbin", "zstd.fatbin"}) {
    CUmodule plain, with_options;
    CUlibrary library;
    {
      std::string image = contents_of(ending);
      CHECK(CU(cuModuleLoadData)(&plain, image.c_str()));
      CHECK(CU(cuModuleLoadDataEx)(&with_options, image.c_str(), 0, nullptr, nullptr));
      CHECK(CU(cuLibraryLoadData)(&library, image.c_str(), 0, 0, 0, 0, 0, 0));
      image.assign(image.size(), 0);
    }
    launch(plain, ++threads);
    launch(with_options, ++threads);
    launch(library, ++threads);
    launch(load_module(ending), ++threads);
    launch(load_library(ending), ++threads);
  }
}

// The same handles and addresses come round again.
void unload() {
  use_primary();
  for (unsigned threads : {100, 30, 4}) {
    CUmodule module = load_module();
    launch(module, threads);
    CHECK(call_runtime("gpupgo_write"));
    launch(module, 1, Manner::Slow);
    CHECK(CU(cuModuleUnload)(module));
    CUlibrary library = load_library();
    launch(library, threads, Manner::Slow);
    CHECK(CU(cuLibraryUnload)(library));
  }
}

void reset() {
  use_primary();
  CUlibrary library = load_library();
  for (unsigned threads : {100, 30}) {
    launch(library, threads);
    launch(load_module(), threads + 1, Manner::Slow);
    CHECK(CU(cuDevicePrimaryCtxReset)(0));
    use_primary();
  }
  launch(library, 4);
}

void release() {
  use_primary();
  use_primary();
  CUlibrary library = load_library();
  CUmodule module = load_module();
  for (unsigned threads : {100, 30}) {
    launch(library, threads);
    launch(module, threads + 1, Manner::Slow);
    CHECK(CU(cuDevicePrimaryCtxRelease)(0));
  }
  use_primary();
  launch(library, 4);
}

void contexts() {
  use_new_context();
  CUlibrary library = load_library();
  launch(library, 200);
  launch(load_module(), 201);
  for (unsigned threads : {50, 6}) {
    CUcontext context = use_new_context();
    launch(library, threads);
    launch(load_module(), threads + 1, Manner::Slow);
    CHECK(CU(cuCtxDestroy)(context));
  }
}

void devices() {
  use_primary();
  CUlibrary library = load_library();
  int count;
  CHECK(CU(cuDeviceGetCount)(&count));
  for (int device = 0; device < count; ++device) {
    use_primary(device);
    launch(library, 100 + device, Manner::Slow);
    launch(load_module(), 10 + device, Manner::Slow);
  }
}

// The handler is older than the module, and younger than the driver.
void exit_handler() {
  static CUmodule module;
  use_primary();
  atexit([] { launch(module, 7, Manner::Slow); });
  module = load_module();
  launch(module, 100, Manner::Slow);
}

void write_and_reset() {
  use_primary();
  CUmodule module = load_module();
  launch_uncounted(module, 100, Manner::Slow);
  call_runtime("gpupgo_reset");
  launch(module, 30, Manner::Slow);
  CHECK(call_runtime("gpupgo_write"));
  CHECK(call_runtime("gpupgo_write"));
  launch_uncounted(module, 4);
  exit_unseen();
}

// Gathering starts no primary context, and leaves the thread's own context current.
void state_is_kept() {
  CUcontext mine = use_new_context(), current;
  launch(load_library(), 100);
  CHECK(call_runtime("gpupgo_write"));
  unsigned flags;
  int active;
  CHECK(CU(cuDevicePrimaryCtxGetState)(0, &flags, &active));
  CHECK(CU(cuCtxGetCurrent)(&current));
  CHECK(active || current != mine);
  CUmodule module;
  printf("a failed load gives %d\n", CU(cuModuleLoad)(&module, "/no/such/file"));
}

void capture() {
  use_primary();
  CUmodule module = load_module();
  CUstream stream;
  CUgraph graph;
  launch(module, 100);
  CHECK(CU(cuStreamCreate)(&stream, CU_STREAM_NON_BLOCKING));
  CHECK(CU(cuStreamBeginCapture)(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  CHECK(call_runtime("gpupgo_write"));
  CHECK(CU(cuStreamEndCapture)(stream, &graph));
  launch(module, 30, Manner::Slow);
}

void forks() {
  use_primary();
  launch(load_module(), 100);
  fork_and_exit();
}

void fault() {
  use_primary();
  CUmodule module = load_module();
  launch(module, 100);
  CHECK(call_runtime("gpupgo_write"));
  launch_uncounted(module, 1, Manner::Faulty);
}

// It ends as $ENDING says, or else waits for a periodic write.
void sudden() {
  use_primary();
  launch(load_module(), 100);
  CUlibrary library = load_library();
  if (const char *how = getenv("ENDING")) launch(library, 30, Manner::Slow), end_by(how);
  const char *file = "sm_90a.default.profraw";
  CHECK(call_runtime("gpupgo_write") || unlink(file));
  launch(library, 30);
  while (access(file, F_OK)) usleep(1000);
  raise(SIGKILL);
}

// Only the mock driver has a kernel that never ends.
void hang() {
  use_primary();
  CUmodule module = load_module();
  launch(module, 100);
  launch_uncounted(module, 1, Manner::Endless);
}

// The mock's memory shows what stack its 16,384 threads really have.
void print_stack(const char *when) {
  size_t limit, free, total;
  CHECK(CU(cuCtxGetLimit)(&limit, CU_LIMIT_STACK_SIZE));
  CHECK(CU(cuMemGetInfo)(&free, &total));
  printf("%s: %zu, really %zu\n", when, limit, (total - free) / 16384);
}

void set_stack(size_t bytes) {
  print_stack(CU(cuCtxSetLimit)(CU_LIMIT_STACK_SIZE, bytes) ? "refused" : "set");
}

void stack() {
  use_primary();
  launch(load_module(), 100);
  set_stack(2048);
  load_module("deep.ptx");
  print_stack("module");
  load_module("deep.cubin");
  print_stack("second module");
  for (size_t bytes : {8192, 32768, 1 << 20, 1024}) set_stack(bytes);
  size_t heap;
  CHECK(CU(cuCtxGetLimit)(&heap, CU_LIMIT_MALLOC_HEAP_SIZE) || heap != 4096);

  use_primary(1);
  print_stack("other device");
  CUstream stream;
  CUgraph graph;
  CHECK(CU(cuStreamCreate)(&stream, CU_STREAM_NON_BLOCKING));
  CHECK(CU(cuStreamBeginCapture)(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  load_library("deep.fatbin");
  CHECK(CU(cuStreamEndCapture)(stream, &graph));
  print_stack("library in a capture");
  CHECK(CU(cuDevicePrimaryCtxReset)(1));
  use_primary(1);
  print_stack("reset");
  use_new_context();
  print_stack("new context");
}

int main(int argc, char **argv) {
  return run_scenario(argc, argv,
                      {SCENARIO(images), SCENARIO(unload), SCENARIO(reset), SCENARIO(release),
                       SCENARIO(contexts), SCENARIO(devices), SCENARIO(exit_handler),
                       SCENARIO(write_and_reset), SCENARIO(state_is_kept), SCENARIO(capture),
                       SCENARIO(forks), SCENARIO(fault), SCENARIO(sudden), SCENARIO(hang),
                       SCENARIO(stack)});
}
