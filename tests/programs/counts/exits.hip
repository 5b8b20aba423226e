// Waves that end without returning. Each launch has 4 blocks of 40 threads; block b runs b + 1 of
// the loop's 3 rounds and ends there, except for the last block, which returns.
#include "gpu.h"

__device__ inline void leave_inline() { GPU_END_THREAD(); }

NOINLINE __device__ void leave_if(bool done) {
  if (done) GPU_END_THREAD();
}

NOINLINE __device__ void leave_further_down(bool done) { leave_if(done); }

__device__ void (*leave_through_pointer)(bool) = leave_if;

#ifdef EXIT_IN_OTHER_FILE
__device__ void leave_elsewhere(bool done);
#else
#define leave_elsewhere leave_if
#endif

__device__ inline void leave_by_assembly() {
#if defined(__HIP_DEVICE_COMPILE__)
  asm volatile("s_endpgm" ::: "memory");
#else
  GPU_END_THREAD();
#endif
}

enum class Way { Inline, Callee, Deep, Pointer, OtherFile, Assembly };

template <Way way> __global__ void ends(unsigned *out, unsigned rounds) {
  volatile unsigned *word = out + thread_index(); // runs 6 * 160
  for (unsigned round = 0; round < rounds; ++round) {
    for (unsigned i = 0; i < threadIdx.x % 4; ++i) {
      *word = *word * 3 + i; // runs 6 * 9 * 60
    }
    bool done = round == blockIdx.x; // runs 6 * 9 * 40
    if (way == Way::Inline && done) leave_inline();
    if (way == Way::Callee) leave_if(done);
    if (way == Way::Deep) leave_further_down(done);
    if (way == Way::Pointer) leave_through_pointer(done);
    if (way == Way::OtherFile) leave_elsewhere(done);
    if (way == Way::Assembly && done) leave_by_assembly();
    if (threadIdx.x < 10) {
      *word = *word + 1; // runs 6 * 6 * 10
    }
  }
  if (threadIdx.x < 10) {
    *word = *word + 100; // runs 6 * 10
  }
}

// The loop's trip count is plain to see, and wrong for the waves that end.
__global__ void ends_in_counted_loop(unsigned *out, unsigned rounds) {
  for (unsigned round = 0; round < rounds; ++round) {
    out[thread_index()] += round; // runs 9 * 40
    leave_elsewhere(round == blockIdx.x);
  }
}

// Both tests have one condition, so their blocks would run together if the wave lived.
__global__ void ends_between_twins(unsigned *out) {
  bool low = threadIdx.x < 10;
  if (low) {
    out[thread_index()] += 1; // runs 4 * 10
  }
  leave_elsewhere(blockIdx.x < 3);
  if (low) {
    out[thread_index()] += 2; // runs 10
  }
}

int main() {
  LAUNCH(ends<Way::Inline>, 4, 40, 3);
  LAUNCH(ends<Way::Callee>, 4, 40, 3);
  LAUNCH(ends<Way::Deep>, 4, 40, 3);
  LAUNCH(ends<Way::Pointer>, 4, 40, 3);
  LAUNCH(ends<Way::OtherFile>, 4, 40, 3);
  LAUNCH(ends<Way::Assembly>, 4, 40, 3);
  LAUNCH(ends_in_counted_loop, 4, 40, 3);
  LAUNCH(ends_between_twins, 4, 40);
}
