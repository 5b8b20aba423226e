// Two kernels that differ only in their number of arguments. Each runs as a single wave.
#include "gpu.h"

extern "C" __global__ void one(unsigned *out, unsigned a) { out[threadIdx.x] = a; }

extern "C" __global__ void five(unsigned *out, unsigned a, unsigned b, unsigned c, unsigned d, unsigned e) {
  out[threadIdx.x] = a ^ b ^ c ^ d ^ e;
}

int main() {
  LAUNCH(one, 1, 32, 1000);
  LAUNCH(five, 1, 32, 1000, 2000, 3000, 4000, 5000);
}
