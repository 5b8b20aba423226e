// Blocks that full waves enter, and others. A kernel's counters are in the order of its source.
#include "gpu.h"

extern "C" __global__ void waves(unsigned *out, unsigned trips) {
  unsigned lane = threadIdx.x;
  if (lane < 64) out[lane] += 1;
  if (lane < 70) out[lane] += 2;
  if (lane & 1) out[lane] += 4;
  for (unsigned trip = 0; trip < trips; ++trip) out[lane] *= 3;
  for (unsigned trip = 0; trip < 2 + lane % 4; ++trip) out[lane] *= 5;
}

extern "C" __global__ void straight(unsigned *out) { out[threadIdx.x] = 1; }

int main() {
  LAUNCH(waves, 1, 330, 7);
  LAUNCH(straight, 1, 100);
}
