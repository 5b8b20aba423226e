// The few declarations of HIP that gpu.h uses, for builds with -nogpuinc. They compile in a tenth
// of the time that HIP's own headers take, and call the same library.
#pragma once

#include <stddef.h>

#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __launch_bounds__(threads) __attribute__((amdgpu_flat_work_group_size(1, threads)))

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

#define BARE_TRIPLE(builtin) dim3(builtin##_x(), builtin##_y(), builtin##_z())
#define threadIdx BARE_TRIPLE(__builtin_amdgcn_workitem_id)
#define blockIdx BARE_TRIPLE(__builtin_amdgcn_workgroup_id)
#define blockDim BARE_TRIPLE(__builtin_amdgcn_workgroup_size)
#define gridDim                                                               \
  dim3(__builtin_amdgcn_grid_size_x() / __builtin_amdgcn_workgroup_size_x(), \
       __builtin_amdgcn_grid_size_y() / __builtin_amdgcn_workgroup_size_y(), \
       __builtin_amdgcn_grid_size_z() / __builtin_amdgcn_workgroup_size_z())

__device__ inline void __syncthreads() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

enum hipMemcpyKind { hipMemcpyHostToDevice = 1, hipMemcpyDeviceToHost = 2 };
enum hipLimit_t { hipLimitStackSize };
typedef struct ihipStream_t *hipStream_t;
typedef struct ihipModule_t *hipModule_t;
typedef struct ihipModuleSymbol_t *hipFunction_t;

extern "C" {
int hipMalloc(void **pointer, size_t size);
int hipFree(void *pointer);
int hipMemcpy(void *to, const void *from, size_t size, hipMemcpyKind kind);
int hipGetLastError();
int hipDeviceSynchronize();
int hipDeviceReset();
int hipDeviceSetLimit(hipLimit_t limit, size_t value);
int hipDeviceGetLimit(size_t *value, hipLimit_t limit);
int hipGetDeviceCount(int *count);
int hipSetDevice(int device);
int hipModuleLoad(hipModule_t *module, const char *path);
int hipModuleUnload(hipModule_t module);
int hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *name);
int hipModuleLaunchKernel(hipFunction_t function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                          unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                          hipStream_t stream, void **arguments, void **extra);

// What `<<<>>>` compiles to.
int __hipPushCallConfiguration(dim3 grid, dim3 block, size_t shared = 0, hipStream_t stream = 0);
int hipLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared,
                    hipStream_t stream);
}
