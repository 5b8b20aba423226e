// For gfx942. The loop's values and those of its rare way do not fit in 64 registers together.
#include "gpu.h"

constexpr unsigned KEPT = 40, PASSING = 32;

extern "C" __global__ __attribute__((amdgpu_flat_work_group_size(1, 256), amdgpu_waves_per_eu(8)))
void spills(unsigned *out, const volatile unsigned *in, unsigned steps) {
  unsigned t = threadIdx.x, kept[KEPT];
#pragma unroll
  for (unsigned k = 0; k < KEPT; k++) kept[k] = in[k] + t;
  for (unsigned step = 0; step < steps; step++) {
    unsigned sample = in[step] + step;
    if ((t + step) % 32 == 0) {
      unsigned passing[PASSING], sum = 0;
#pragma unroll
      for (unsigned k = 0; k < PASSING; k++) sum += passing[k] = in[k];
#pragma unroll
      for (unsigned k = 0; k < PASSING; k++) sample = sample * 3 + (passing[k] ^ sum);
    }
#pragma unroll
    for (unsigned k = 0; k < KEPT; k++) kept[k] = kept[k] * (2 * k + 3) ^ sample;
  }
#pragma unroll
  for (unsigned k = 0; k < KEPT; k++) out[t] += kept[k];
}

int main() {
  Results in(64);
  LAUNCH(spills, 1, 64, in.device, 64);
}
