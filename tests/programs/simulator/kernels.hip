// The code object that hsa_scenarios.cpp loads.
#include "gpu.h"

extern "C" {
__device__ int progress = 40;

// Counts once as it starts, and once more when the host sets the flag.
__global__ void await(volatile int *flag) {
  volatile int *steps = &progress;
  *steps = *steps + 1;
  while (!*flag) {}
  *steps = *steps + 1;
}

__global__ void nonsense() { asm volatile(".long 0xffffffff, 0xffffffff"); }
}
