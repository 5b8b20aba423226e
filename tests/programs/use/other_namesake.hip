#include "gpu.h"

static __global__ void namesake(volatile unsigned *out) {
  unsigned i = 0;
  do out[threadIdx.x] += i;
  while (++i < threadIdx.x);
}

void launch_namesake();

int main() {
  launch_namesake();
  LAUNCH(namesake, 1, 64);
}
