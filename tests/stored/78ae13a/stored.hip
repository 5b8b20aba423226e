#include "gpu.h"

__host__ __device__ unsigned both(unsigned value) {
  if (value < 4 || value == 9)
    return 1; // runs 5 + 1
  return 2; // runs 40 - 5
}

static __global__ void kernel(unsigned *out) {
  out[thread_index()] = both(thread_index()); // runs 40
}

__global__ void never(unsigned *out) {
  *out = 0; // runs 0
}

int main() {
  LAUNCH(kernel, 1, 40);
  return both(0) - 1; // runs 1
}
