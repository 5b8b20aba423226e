// Several programs include this, and each defines SCALE.
#include "gpu.h"

__device__ inline unsigned scaled(unsigned value) {
  return value * SCALE; // scaled
}

__global__ void kernel(unsigned *out, unsigned rounds) {
#ifdef LOOP
  for (unsigned round = 0; round < rounds; ++round)
    *out = 1; // loop
#else
  if (rounds > 2 && rounds < 9)
    *out = scaled(rounds); // branch
#endif
}
