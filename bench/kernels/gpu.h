// What lets one source build as HIP and as CUDA, each with its vendor's own headers.
#pragma once

#ifdef __HIP__
#include <hip/hip_runtime.h>
#endif
#include <assert.h>
#include <stdint.h>

#define KERNEL extern "C" __global__ void

// Bounds that fill the GPU with blocks of 256 threads, and the registers that this leaves a thread.
// HIP's second bound is waves on a SIMD; CUDA's is blocks on a multiprocessor.
#if !defined(__HIP__)
#define TIGHT_BOUNDS __launch_bounds__(256, 4)
constexpr int TIGHT_REGISTERS = 64;
#elif defined(__GFX9__)
#define TIGHT_BOUNDS __launch_bounds__(256, 8)
constexpr int TIGHT_REGISTERS = 64;
#else
#define TIGHT_BOUNDS __launch_bounds__(256, 16)
constexpr int TIGHT_REGISTERS = 96;
#endif
