// In the training `width` and `taps` have one value, and `changing` has two.
#include "gpu.h"

extern "C" __global__ void filter(unsigned *out, unsigned width, unsigned taps, unsigned changing,
                                  unsigned added) {
  __shared__ unsigned tile[64];
  unsigned t = threadIdx.x, sum = t / changing + added;
  tile[t] = t * t;
  __syncthreads();
  for (unsigned tap = 0; tap < taps; tap++) {
    sum = sum * 3 + tile[(t + tap) % 64] / width + (sum >> 4) % width;
    sum = (sum ^ sum >> 9) * 5 + (sum + tap) / width + (sum ^ t) % width;
  }
  out[t] = sum;
}

// The arguments replace the usual width and taps.
int main(int count, char **words) {
  unsigned width = count > 1 ? atoi(words[1]) : 12, taps = count > 2 ? atoi(words[2]) : 60;
  for (unsigned changing = 3; changing < 7; changing += 2) LAUNCH(filter, 1, 64, width, taps, changing, 9);
}
