// other_namesake.hip has a kernel of this name too.
#include "gpu.h"

static __global__ void namesake(volatile unsigned *out) {
  if (threadIdx.x == 5) out[5] = 1;
}

void launch_namesake() { LAUNCH(namesake, 1, 64); }
