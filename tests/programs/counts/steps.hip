// Increments with steps of any size, which no source construct makes.
//
// With -DSTEPS_AS_INTRINSICS the device code calls LLVM's intrinsic. The program runs the kernels
// of the code object that it is given, or else its own. It also runs them on the CPU, where a step
// is an addition, and prints the counters.
#include "gpu.h"

using Step = unsigned long long;

constexpr int counter_count = 24;
constexpr Step one = 1;

Step expected[counter_count];

#if !defined(__HIP_DEVICE_COMPILE__) && !defined(__CUDA_ARCH__)
#define STEP(counter, step) (expected[counter] += (step))
#elif defined(STEPS_AS_INTRINSICS)
__device__ void increment(const char *name, Step hash, int count, int index, Step step) asm(
    "llvm.instrprof.increment.step");
static __device__ const char __profn_steps[] = {'s', 't', 'e', 'p', 's'};
#define STEP(counter, step) increment(__profn_steps, 1, counter_count, counter, step)
#else
#define STEP(counter, step) (void)0
#endif

// Defines a kernel, and the same code for one thread on the CPU. `rounds` is 5000.
#define KERNEL(name)                                                                             \
  __attribute__((always_inline)) __host__ __device__ inline unsigned name##_thread(              \
      unsigned lane, unsigned rounds);                                                           \
  extern "C" __global__ void name(unsigned *out, unsigned rounds) {                              \
    out[thread_index()] = name##_thread(thread_index(), rounds);                                 \
  }                                                                                              \
  __host__ __device__ inline unsigned name##_thread(unsigned lane, unsigned rounds)

KERNEL(lanes_differ) {
  STEP(0, lane);
  STEP(1, lane % 3 == 1);
  STEP(2, Step(lane) << 40 | lane);
  STEP(3, 0xffffffff - lane);
  return rounds;
}

// A lane's total fits in 32 bits, or in a small field, and the wave's does not.
KERNEL(wave_sum_is_large) {
  STEP(4, one << 31);
  if (lane % 8) STEP(5, one << 27);
  if (rounds) STEP(6, one << 26);
  if (lane < rounds) STEP(7, 64);
  if (lane != 5) STEP(8, (one << 32) + 1);
  return lane;
}

KERNEL(counted_loop) {
  unsigned x = lane;
  for (unsigned i = 0; i < rounds / 100 + lane % 3; ++i) {
    STEP(9, 0xffffffff);
    x = x * 5 + 1;
    if (x & 16) STEP(10, one << 30);
    if (x & 32) STEP(11, x);
  }
  return x;
}

// Each loop's bound is small, and so is the step. Their product is not.
KERNEL(constant_nest) {
  unsigned x = lane;
  for (unsigned i = 0; i < 40; ++i) {
    for (unsigned j = 0; j < 40; ++j) {
      x = x * 5 + rounds + 1;
      if (x & 0x700) STEP(12, one << 22);
    }
  }
  return x;
}

// Lanes pass 2^32 in different rounds, of a loop whose length cannot be foreseen.
KERNEL(unbounded_loop) {
  unsigned x = lane;
  for (unsigned left = rounds; left > 0; left -= x >> 7 & 1) {
    x = x * 1664525 + 1013904223;
    STEP(13, one << 20);
    if ((x >> 20) % 64 <= lane) STEP(14, one << 21);
    if (x >> 31) STEP(15, 1);
  }
  return x;
}

// The inner loop is bounded, and adds almost 2^32 in one round of the outer, which is not.
KERNEL(bounded_in_unbounded) {
  unsigned x = lane;
  for (unsigned left = rounds / 500; left > 0; left -= x >> 9 & 1) {
    for (unsigned i = 0; i < 15; ++i) {
      x = x * 1664525 + 1013904223;
      if (x >> 28) STEP(16, one << 28);
    }
  }
  return x;
}

// This cycle has two entries, so it is no loop to LLVM.
KERNEL(irreducible_cycle) {
  unsigned x = lane, left = rounds / 100;
  if (lane % 2) goto second;
first:
  STEP(17, one << 30);
  x = x * 5 + 1;
second:
  STEP(18, 1);
  x ^= x >> 3;
  if (--left) goto first;
  return x;
}

// Sites that fit in 32 bits one by one, but not together.
KERNEL(sites_share_a_counter) {
  if (lane % 2) STEP(19, one << 31);
  if (lane % 3) STEP(19, one << 31);
  if (lane % 5) STEP(19, one << 31);
  return rounds;
}

// If these calls are merged, the counter's address differs between lanes.
KERNEL(twin_calls) {
  for (unsigned i = 0; i < rounds / 1000; ++i) {
    if ((lane + i) % 3) STEP(20, 1);
    else STEP(21, 1);
  }
  if (lane % 5) STEP(22, lane);
  else STEP(23, one << 33);
  return rounds;
}

constexpr unsigned blocks = 2, threads = 100;

#ifdef __HIP__
void launch_from_file(const char *path, const char *name, unsigned *out, unsigned rounds) {
  static hipModule_t module;
  if (!module) GPU_CHECK(hipModuleLoad(&module, path));
  hipFunction_t function;
  void *arguments[] = {&out, &rounds};
  GPU_CHECK(hipModuleGetFunction(&function, module, name));
  GPU_CHECK(hipModuleLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, 0, arguments, 0));
}
#endif

void run(const char *path, const char *name, void (*kernel)(unsigned *, unsigned),
         unsigned (*on_cpu)(unsigned, unsigned)) {
  unsigned rounds = 5000;
  Results results(blocks * threads);
#ifdef __HIP__
  if (path) launch_from_file(path, name, results.device, rounds);
#endif
  if (!path) kernel<<<blocks, threads>>>(results.device, rounds);
  results.print(name);
  for (unsigned lane = 0; lane < blocks * threads; ++lane) on_cpu(lane, rounds);
}

#define RUN(name) run(argv[1], #name, name, name##_thread)

int main(int, char **argv) {
  RUN(lanes_differ);
  RUN(wave_sum_is_large);
  RUN(counted_loop);
  RUN(constant_nest);
  RUN(unbounded_loop);
  RUN(bounded_in_unbounded);
  RUN(irreducible_cycle);
  RUN(sites_share_a_counter);
  RUN(twin_calls);
  for (Step count : expected) printf("expect %llu\n", count);
}
