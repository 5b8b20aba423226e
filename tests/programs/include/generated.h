// Launches generated functions on a GPU or, in plain C++, runs every thread on the CPU.
#pragma once

#if defined(__HIP__) || defined(__CUDA__)
#include "gpu.h"
#else
#include "cpu.h"
#endif

#pragma clang diagnostic ignored "-Weverything"

// `lane` differs between threads, `block` between blocks, and `uniform` not at all. `zero` is 0,
// which the compiler cannot see. `word` is the thread's own word of the results.
#define PARAMETERS unsigned lane, unsigned block, unsigned uniform, unsigned zero, unsigned *word
#define ARGUMENTS(lane, uniform) lane, block, uniform, zero, word

#ifdef WITH_STEPS
__host__ __device__ void increment(const char *name, unsigned long long hash, int count, int index,
                                   unsigned long long step) asm("llvm.instrprof.increment.step");
#define STEP(name, count, index, step) increment(name, 1, count, index, step)
#else
#define STEP(name, count, index, step)
#endif

// Some faults show only when a GPU is busy.
#ifndef GRID_FACTOR
#define GRID_FACTOR 1
#endif

// They give a profile more to work on.
#ifndef INDIRECT_CALLS
#define INDIRECT_CALLS false
#endif

using Subject = unsigned(PARAMETERS);

struct Launch {
  unsigned *out;
  unsigned block_size, active, uniform, zero;
};

// Stands in for the subject in some lanes, so that a call has two targets.
inline __host__ __device__ unsigned other_subject(PARAMETERS) { return lane * uniform; }

template <Subject subject, bool is_indirect>
__host__ __device__ inline void run_thread(Launch launch, unsigned lane, unsigned block) {
  if (lane >= launch.active) return;
  unsigned result;
  if constexpr (is_indirect) {
    Subject *const subjects[] = {subject, other_subject};
    result = subjects[(lane + launch.uniform) % 8 == 0](lane, block, launch.uniform, launch.zero, launch.out + lane);
  } else {
    result = subject(lane, block, launch.uniform, launch.zero, launch.out + lane);
  }
  launch.out[lane] += result;
}

#if defined(__HIP__) || defined(__CUDA__)
template <Subject subject, bool is_indirect> __global__ void kernel(Launch launch) {
  unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  run_thread<subject, is_indirect>(launch, thread_index(), block);
}
#endif

// The last `idle` threads do nothing, unless that would leave none.
template <Subject subject, bool is_odd>
void launch(unsigned long long seed, dim3 grid, dim3 block, unsigned uniform, unsigned idle) {
  grid.x *= GRID_FACTOR;
  unsigned threads = volume(grid) * volume(block);
  // A profile must not change what other input gives.
  if (getenv("OTHER_INPUT")) uniform = (uniform * 7 + 3) % 1000, idle += threads / 2;
  Results results(threads);
  Launch launch{results.device, volume(block), threads > idle ? threads - idle : 1, uniform, 0};
  constexpr bool is_indirect = is_odd && INDIRECT_CALLS;
#if defined(__HIP__) || defined(__CUDA__)
  kernel<subject, is_indirect><<<grid, block>>>(launch);
#else
  for (unsigned i = 0; i < threads; ++i) run_thread<subject, is_indirect>(launch, i, i / launch.block_size);
#endif
  printf("seed %llu: ", seed);
  print_digest(results.fetch(), threads);
}
