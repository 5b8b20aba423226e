// All that the test programs need of HIP or CUDA, so that one source serves both.
#pragma once

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

#include "digest.h"

#if defined(GPU_BARE)
#include "bare_hip.h"
#elif defined(__HIP__)
#include <hip/hip_runtime.h>
#endif

#ifdef __HIP__
#define GPU_API(name) hip##name
#define GPU_END_THREAD() __builtin_amdgcn_endpgm()
#else
#define GPU_API(name) cuda##name
#define GPU_END_THREAD() asm volatile("exit;")
#endif

#define NOINLINE __attribute__((noinline))

#define GPU_CHECK(call)                                                         \
  do {                                                                          \
    if (int error = (call)) {                                                   \
      fprintf(stderr, "%s:%d: error %d from %s\n", __FILE__, __LINE__, error, #call); \
      exit(1);                                                                  \
    }                                                                           \
  } while (0)

// A thread's place in the whole launch.
__device__ inline unsigned thread_index() {
  unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  return ((block * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

inline unsigned volume(dim3 size) { return size.x * size.y * size.z; }

inline void synchronize() {
  GPU_CHECK(GPU_API(GetLastError)());
  GPU_CHECK(GPU_API(DeviceSynchronize)());
}

// Words of device memory, zero at first.
class Results {
public:
  explicit Results(size_t count) : count(count), host((unsigned *)calloc(count, sizeof *host)) {
    GPU_CHECK(GPU_API(Malloc)((void **)&device, count * sizeof *host));
    GPU_CHECK(GPU_API(Memcpy)(device, host, count * sizeof *host, GPU_API(MemcpyHostToDevice)));
  }
  Results(const Results &) = delete;
  ~Results() {
    GPU_CHECK(GPU_API(Free)(device));
    free(host);
  }

  // Waits for the device and copies the words back.
  const unsigned *fetch() {
    synchronize();
    GPU_CHECK(GPU_API(Memcpy)(host, device, count * sizeof *host, GPU_API(MemcpyDeviceToHost)));
    return host;
  }

  void print(const char *label) {
    printf("%s ", label);
    print_digest(fetch(), count);
  }

  unsigned *device;

private:
  size_t count;
  unsigned *host;
};

// Launches `kernel(out, ...)` with one word of `out` for each thread, and prints their digest.
#define LAUNCH(kernel, grid, block, ...)                    \
  do {                                                      \
    Results results(volume(grid) * volume(block));          \
    kernel<<<grid, block>>>(results.device, ##__VA_ARGS__); \
    results.print(#kernel);                                 \
  } while (0)
