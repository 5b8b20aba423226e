// Two kernels of one shape, whose wide arm needs 80 registers. The training runs it in only one.
#include "gpu.h"

__device__ __attribute__((always_inline)) void work(unsigned *out, volatile unsigned *in, unsigned steps,
                                                    unsigned wide) {
  unsigned t = threadIdx.x, sample = t;
#pragma nounroll
  for (unsigned step = 0; step < steps; step++) {
#pragma unroll
    for (unsigned k = 0; k < 16; k++) sample = (sample ^ sample >> 7) * 5 + step;
    if (wide) {
      unsigned values[80], sum = 0;
#pragma unroll
      for (unsigned k = 0; k < 80; k++) sum += values[k] = in[k] ^ sample;
#pragma unroll
      for (unsigned k = 0; k < 80; k++) sample = sample * 3 + (values[k] ^ sum);
    }
  }
  out[t] = sample;
}

extern "C" __global__ void seldom_wide(unsigned *out, unsigned *in, unsigned steps, unsigned wide) {
  work(out, in, steps, wide);
}

extern "C" __global__ void always_wide(unsigned *out, unsigned *in, unsigned steps, unsigned wide) {
  work(out, in, steps, wide);
}

int main() {
  Results in(200);
  LAUNCH(seldom_wide, 1, 64, in.device, 2000, !getenv("OTHER_INPUT"));
  LAUNCH(always_wide, 1, 64, in.device, 2000, 1);
}
