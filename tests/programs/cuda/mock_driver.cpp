// Stands in for libcuda.so.1 with two GPUs, as far as driver.cpp and the runtime use it.
//
// It runs no code. Any image gets the variables of $KIT/module.ptx, and a launch adds its threads to
// the first cell, a slow one only when the context is waited for. It is no kinder than the driver:
// it shuts down in an exit handler, reuses handles and addresses, and aborts on a stale handle.
#include <cuda.h>
#include <dlfcn.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "tally.h"

// A place for a module, which keeps its variables' addresses from one load to the next.
struct CUmod_st {
  CUcontext context;
  CUlibrary library;
  std::map<std::string, std::vector<char>> variables;
  unsigned long long running;
};

struct CUlib_st {
  bool alive;
};

struct CUctx_st {
  bool alive, faulty, hung, capturing, capture_spoilt;
  unsigned long long id;
  int device, retains;
  size_t stack_bytes;
};

namespace {

constexpr int device_count = 2;
// Each context sets stack aside for all the threads that its GPU can hold.
constexpr size_t multiprocessors = 8, threads_each = 2048, memory = 1 << 30, most_stack = 512 << 10;
CUresult state = CUDA_ERROR_NOT_INITIALIZED;
CUctx_st contexts[device_count + 8];
CUlib_st libraries[32];
CUmod_st *modules = new CUmod_st[128]();
unsigned long long next_id = 1;

thread_local CUcontext stack[8];
thread_local int depth;
thread_local CUstreamCaptureMode capture_mode;

#define EACH(module) for (CUmodule module = modules; module < modules + 128; ++module)
#define STARTED \
  if (state) return state
#define IN_CONTEXT                                                      \
  STARTED;                                                              \
  CUcontext context = depth ? stack[depth - 1] : nullptr;               \
  if (!context || !context->alive) return CUDA_ERROR_INVALID_CONTEXT; \
  if (context->faulty) return CUDA_ERROR_LAUNCH_FAILED

void require(bool is_alive) {
  if (!is_alive) abort();
}

// Reads lines such as `.global .align 8 .u64 name[18] = {1, other};`.
void read_variables(CUmodule module) {
  std::ifstream ptx(getenv("KIT") + std::string("/module.ptx"));
  for (std::string line; getline(ptx, line);) {
    size_t open = line.find('['), name = line.rfind(' ', open) + 1;
    if (line[0] != '.' || line.find(".global ") == line.npos || open == line.npos) continue;
    size_t width = line.find(" .b8 ") == line.npos ? 8 : 1;
    auto &bytes = module->variables[line.substr(name, open - name)];
    bytes.assign(width * atol(&line[open + 1]), 0);
    if (line.find('{') == line.npos) continue;
    std::istringstream items(line.substr(line.find('{') + 1));
    char *place = bytes.data();
    for (std::string item; items >> item; place += width) {
      item.erase(item.find_first_of(",}"));
      auto value = item[0] == '_' ? (uint64_t)module->variables.at(item).data()
                                  : strtoull(item.c_str(), nullptr, 10);
      memcpy(place, &value, width);
    }
  }
}

CUmodule load(CUcontext context, CUlibrary library) {
  EACH(module) {
    if (library && module->library == library && module->context == context) return module;
  }
  EACH(module) {
    if (module->context) continue;
    module->context = context, module->library = library, module->running = 0;
    read_variables(module);
    return module;
  }
  abort();
}

void count(CUmodule module, unsigned long long threads) {
  for (auto &[name, bytes] : module->variables) {
    if (name.find("__gpupgo_cells_") == 0) *(unsigned long long *)bytes.data() += threads;
  }
}

void create(CUcontext context, int device) {
  *context = {.alive = true, .id = next_id++, .device = device, .retains = context->retains};
  context->stack_bytes = 1024;
}

void destroy(CUcontext context) {
  context->alive = false;
  EACH(module) if (module->context == context) module->context = nullptr;
}

CUresult global(CUdeviceptr *address, size_t *size, CUmodule module, const char *name) {
  auto found = module->variables.find(name);
  if (found == module->variables.end()) return CUDA_ERROR_NOT_FOUND;
  *address = (CUdeviceptr)found->second.data(), *size = found->second.size();
  return CUDA_SUCCESS;
}

CUresult ok(...) { return CUDA_SUCCESS; }

} // namespace

CUresult cuInit(unsigned) {
  if (state != CUDA_ERROR_NOT_INITIALIZED) return state;
  atexit([] { state = CUDA_ERROR_DEINITIALIZED; });
  return state = CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **name) {
  if (error != CUDA_ERROR_LAUNCH_FAILED) return CUDA_ERROR_INVALID_VALUE;
  return ok(*name = "CUDA_ERROR_LAUNCH_FAILED");
}

CUresult cuDeviceGetCount(int *count) {
  STARTED;
  return ok(*count = device_count);
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice) {
  if (attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) return ok(*value = multiprocessors);
  if (attribute == CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR) return ok(*value = threads_each);
  return ok(*value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 12 : 1);
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *, int *active) {
  STARTED;
  return ok(*active = contexts[device].alive);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  STARTED;
  *context = &contexts[device];
  if (!contexts[device].alive) create(*context, device);
  return ok(++contexts[device].retains);
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  STARTED;
  if (contexts[device].retains == 0) return CUDA_ERROR_INVALID_CONTEXT;
  if (--contexts[device].retains == 0) destroy(&contexts[device]);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  STARTED;
  destroy(&contexts[device]);
  return CUDA_SUCCESS;
}

CUresult cuCtxCreate(CUcontext *context, CUctxCreateParams *, unsigned, CUdevice device) {
  STARTED;
  for (*context = contexts + device_count; (*context)->alive;) ++*context;
  create(*context, device);
  return cuCtxPushCurrent(*context);
}

CUresult cuCtxDestroy(CUcontext context) {
  STARTED;
  require(context->alive);
  destroy(context);
  return ok(depth -= depth && stack[depth - 1] == context);
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *id) {
  STARTED;
  require(context->alive);
  return ok(*id = context->id);
}

CUresult cuCtxPushCurrent(CUcontext context) {
  STARTED;
  require(context->alive);
  return ok(stack[depth++] = context);
}

CUresult cuCtxPopCurrent(CUcontext *context) { return ok(*context = stack[--depth]); }

CUresult cuCtxSetCurrent(CUcontext context) {
  depth -= depth > 0;
  return cuCtxPushCurrent(context);
}

CUresult cuCtxGetCurrent(CUcontext *context) { return ok(*context = depth ? stack[depth - 1] : 0); }

CUresult cuCtxGetDevice(CUdevice *device) {
  IN_CONTEXT;
  return ok(*device = context->device);
}

CUresult cuCtxSynchronize() {
  IN_CONTEXT;
  while (context->hung) pause();
  if ((context->capture_spoilt = context->capturing)) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  EACH(module) {
    if (module->context == context) count(module, module->running), module->running = 0;
  }
  return CUDA_SUCCESS;
}

CUresult cuCtxSetLimit(CUlimit limit, size_t bytes) {
  if (limit != CU_LIMIT_STACK_SIZE) return CUDA_ERROR_UNSUPPORTED_LIMIT;
  if (CUresult status = cuCtxSynchronize()) return status;
  if (bytes > most_stack) return CUDA_ERROR_INVALID_VALUE;
  if (bytes * multiprocessors * threads_each > memory) return CUDA_ERROR_OUT_OF_MEMORY;
  return ok(stack[depth - 1]->stack_bytes = (bytes + 15) / 16 * 16);
}

CUresult cuCtxGetLimit(size_t *bytes, CUlimit limit) {
  IN_CONTEXT;
  return ok(*bytes = limit == CU_LIMIT_STACK_SIZE ? context->stack_bytes : 4096);
}

CUresult cuMemGetInfo(size_t *free, size_t *total) {
  IN_CONTEXT;
  return ok(*total = memory, *free = memory - context->stack_bytes * multiprocessors * threads_each);
}

CUresult cuModuleLoadData(CUmodule *module, const void *) {
  IN_CONTEXT;
  return ok(*module = load(context, nullptr));
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned, CUjit_option *, void **) {
  return cuModuleLoadData(module, image);
}

CUresult cuModuleLoad(CUmodule *module, const char *path) {
  return std::ifstream(path) ? cuModuleLoadData(module, nullptr) : CUDA_ERROR_FILE_NOT_FOUND;
}

CUresult cuModuleUnload(CUmodule module) {
  STARTED;
  require(module->context);
  return ok(module->context = nullptr);
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *) {
  return ok(*function = (CUfunction)module);
}

CUresult cuModuleGetGlobal(CUdeviceptr *address, size_t *size, CUmodule module, const char *name) {
  IN_CONTEXT;
  require(module->context == context);
  return global(address, size, module, name);
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *, CUjit_option *, void **, unsigned,
                           CUlibraryOption *, void **values, unsigned count) {
  STARTED;
  // These two travel on the stack.
  require(!values && !count);
  for (*library = libraries; (*library)->alive;) ++*library;
  return ok((*library)->alive = true);
}

CUresult cuLibraryLoadFromFile(CUlibrary *library, const char *, CUjit_option *, void **, unsigned,
                               CUlibraryOption *, void **values, unsigned count) {
  return cuLibraryLoadData(library, nullptr, nullptr, nullptr, 0, nullptr, values, count);
}

CUresult cuLibraryUnload(CUlibrary library) {
  STARTED;
  require(library->alive);
  EACH(module) if (module->library == library) module->context = nullptr;
  return ok(library->alive = false);
}

CUresult cuLibraryGetModule(CUmodule *module, CUlibrary library) {
  IN_CONTEXT;
  require(library->alive);
  return ok(*module = load(context, library));
}

CUresult cuLibraryGetGlobal(CUdeviceptr *address, size_t *size, CUlibrary library, const char *name) {
  CUmodule module;
  CUresult status = cuLibraryGetModule(&module, library);
  return status ? status : global(address, size, module, name);
}

CUresult cuLaunchKernel(CUfunction function, unsigned, unsigned, unsigned, unsigned threads,
                        unsigned, unsigned, unsigned, CUstream, void **arguments, void **) {
  IN_CONTEXT;
  CUmodule module = (CUmodule)function;
  require(module->context == context);
  Manner manner = *(Manner *)arguments[0];
  if (manner == Manner::Quick) count(module, threads);
  if (manner == Manner::Slow) module->running += threads;
  context->hung = manner == Manner::Endless;
  return ok(context->faulty = manner == Manner::Faulty);
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  IN_CONTEXT;
  require(flags == CU_STREAM_NON_BLOCKING);
  return ok(*stream = (CUstream)context);
}

CUresult cuStreamDestroy(CUstream) { return CUDA_SUCCESS; }

CUresult cuStreamSynchronize(CUstream) {
  IN_CONTEXT;
  context->capture_spoilt |= context->capturing && capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED;
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) {
  return ok(((CUcontext)stream)->capturing = true);
}

CUresult cuStreamEndCapture(CUstream, CUgraph *) {
  IN_CONTEXT;
  context->capturing = false;
  return context->capture_spoilt ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
  std::swap(*mode, capture_mode);
  return CUDA_SUCCESS;
}

static CUresult check_range(CUdeviceptr start, size_t size) {
  IN_CONTEXT;
  EACH(module) {
    if (module->context != context) continue;
    for (auto &[name, bytes] : module->variables) {
      size_t offset = start - (CUdeviceptr)bytes.data();
      if (offset <= bytes.size() && size <= bytes.size() - offset) return CUDA_SUCCESS;
    }
  }
  return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream) {
  CUresult status = check_range(from, size);
  return status ? status : ok(memcpy(to, (void *)from, size));
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size, CUstream) {
  CUresult status = check_range(to, size);
  return status ? status : ok(memset((void *)to, value, size));
}

CUresult cuGetProcAddress(const char *name, void **function, int, cuuint64_t,
                          CUdriverProcAddressQueryResult *) {
  // Not through `dlsym`, which the driver does not use for this.
  void *self = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  auto find = (decltype(&dlsym))dlvsym(RTLD_DEFAULT, "dlsym", "GLIBC_2.2.5");
  for (const char *version : {"_v4", "_v2", ""}) {
    if ((*function = find(self, (name + std::string(version)).c_str()))) return CUDA_SUCCESS;
  }
  return CUDA_ERROR_NOT_FOUND;
}
