// Kernels of eight counters at most, whose loops run 1,000 times over some twenty instructions.
#include "gpu.h"

// Six operations that fold into nothing shorter. A function would have a counter of its own.
#define MIX(x, i) (x ^= x >> 7, x += i, x ^= x << 9, x *= 0x9e3779b1)

#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

extern "C" __global__ void straight(unsigned *out, unsigned rounds) {
  unsigned x = INDEX;
  for (unsigned i = 0; i < rounds; ++i) {
    MIX(x, i), MIX(x, i), MIX(x, i); // runs 256 * 1000
  }
  out[INDEX] = x;
}

extern "C" __global__ void divergent(unsigned *out, unsigned rounds) {
  unsigned x = INDEX;
  for (unsigned i = 0; i < rounds; ++i) {
    MIX(x, i); // runs 256 * 1000
    if ((threadIdx.x + i) % 4 == 0) {
      MIX(x, 1); // runs 256 * 250
    }
  }
  out[INDEX] = x;
}

extern "C" __global__ void nest(unsigned *out, unsigned outer, unsigned inner) {
  unsigned x = INDEX;
  for (unsigned i = 0; i < outer; ++i) {
    MIX(x, i); // runs 256 * 40
    for (unsigned j = 0; j < inner; ++j) {
      MIX(x, j), MIX(x, i), MIX(x, j); // runs 256 * 1000
    }
  }
  out[INDEX] = x;
}

int main() {
  LAUNCH(straight, 2, 128, 1000);
  LAUNCH(divergent, 2, 128, 1000);
  LAUNCH(nest, 2, 128, 40, 25);
}
