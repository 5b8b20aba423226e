// The loop is short in the training, and the argument makes it long.
#include "gpu.h"

extern "C" __global__ void sum(unsigned *out, unsigned count) {
  unsigned total = 0;
  for (unsigned i = threadIdx.x; i < count; i += blockDim.x)
    total = total * 3 + i;
  out[threadIdx.x] = total;
}

int main(int count, char **words) { LAUNCH(sum, 1, 64, count > 1 ? atoi(words[1]) : 4 * 64); }
