// The second file of language.hip. Every launch has 30 threads.
#include "language_shared.h"

static NOINLINE __device__ unsigned namesake(unsigned x) {
  return x + 2; // runs 30
}

static __global__ void namesake_kernel(unsigned *out) {
  out[thread_index()] = namesake(shared_inline(shared_outline(thread_index()))); // runs 30
}

void launch_other() {
  LAUNCH(namesake_kernel, 1, 30);
  LAUNCH(shared_kernel<7>, 1, 30);
}
