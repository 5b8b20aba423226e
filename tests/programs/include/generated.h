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

using Subject = unsigned(PARAMETERS);

struct Launch {
  unsigned *out;
  unsigned block_size, active, uniform, zero;
};

template <Subject subject>
__host__ __device__ inline void run_thread(Launch launch, unsigned lane, unsigned block) {
  if (lane >= launch.active) return;
  unsigned result = subject(lane, block, launch.uniform, launch.zero, launch.out + lane);
  launch.out[lane] += result;
}

// Stands in for the subject in some lanes, so that a call has two targets.
inline __host__ __device__ unsigned other_subject(PARAMETERS) { return lane * uniform; }

// Gives a profile more to work on: a divisor that is an argument and, for odd seeds, an indirect call.
template <Subject subject, bool is_indirect>
__host__ __device__ inline void run_with_values(Launch launch, unsigned lane, unsigned block, unsigned uniform) {
  if (lane >= launch.active) return;
  Subject *const subjects[] = {subject, other_subject};
  Subject *chosen = is_indirect ? subjects[(lane + uniform) % 8 == 0] : subject;
  unsigned result = chosen(lane, block, uniform, launch.zero, launch.out + lane);
  launch.out[lane] += result + result % (uniform + 1);
}

#if defined(__HIP__) || defined(__CUDA__)
template <Subject subject> __global__ void kernel(Launch launch) {
  unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  run_thread<subject>(launch, thread_index(), block);
}

template <Subject subject, bool is_indirect> __global__ void kernel_with_values(Launch launch, unsigned uniform) {
  unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  run_with_values<subject, is_indirect>(launch, thread_index(), block, uniform);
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
#if defined(WITH_VALUES) && (defined(__HIP__) || defined(__CUDA__))
  kernel_with_values<subject, is_odd><<<grid, block>>>(launch, uniform);
#elif defined(WITH_VALUES)
  for (unsigned i = 0; i < threads; ++i) run_with_values<subject, is_odd>(launch, i, i / launch.block_size, uniform);
#elif defined(__HIP__) || defined(__CUDA__)
  kernel<subject><<<grid, block>>>(launch);
#else
  for (unsigned i = 0; i < threads; ++i) run_thread<subject>(launch, i, i / launch.block_size);
#endif
  printf("seed %llu: ", seed);
  print_digest(results.fetch(), threads);
}
