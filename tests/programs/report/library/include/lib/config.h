#ifndef LIB_CONFIG_H
#define LIB_CONFIG_H

#define LIB_BEGIN namespace lib {
#define LIB_END }
#define LIB_DEVICE __device__ inline __attribute__((always_inline))
#define LIB_KERNEL(threads) __global__ __attribute__((amdgpu_flat_work_group_size(1, threads)))
#define LIB_UNROLL _Pragma("unroll")
#define LIB_CONSTEXPR constexpr
#define LIB_LEVEL 2

#endif
