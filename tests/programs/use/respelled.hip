// Functions whose names in a profile depend on the command line.
#include "gpu.h"

static NOINLINE __device__ unsigned local_function(unsigned x) { return x * x + 1; }

static __global__ void local_kernel(unsigned *out) {
  if (threadIdx.x % 2) out[threadIdx.x] = local_function(threadIdx.x);
}

int main() { LAUNCH(local_kernel, 1, 70); }
