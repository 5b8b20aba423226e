// The second file of language.hip. Every launch has 30 threads.
#include "language_shared.h"

static NOINLINE __device__ unsigned namesake(unsigned x) {
  return x + 2; // runs 30
}

// Without rdc, clang puts no file name in a static kernel's profile name. The plugin does, where
// there is a coverage mapping. Elsewhere only the hash, which the branch changes, tells them apart.
static __global__ void namesake_kernel(unsigned *out) {
  if (!out) return;
  out[thread_index()] = namesake(shared_inline(shared_outline(thread_index()))); // runs 30
}

void launch_other() {
  LAUNCH(namesake_kernel, 1, 30);
  LAUNCH(shared_kernel<7>, 1, 30);
}
