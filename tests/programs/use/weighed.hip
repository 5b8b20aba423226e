// One block of 64 threads, so two waves of 32 lanes. tests/wave_use.rs knows these lines' numbers.
#include "gpu.h"

#define WORK(k) out[t] = out[t] * 3 + (k)

extern "C" __global__ void weighed(volatile unsigned *out, unsigned n) {
  unsigned t = threadIdx.x;
  for (unsigned i = 0; i < n; i++)
    if ((t + i) % 32 == 0) WORK(1);
  for (unsigned i = 0; i < t % 4; i++) WORK(2);
  if (n > 1000) WORK(3);
  for (unsigned i = 0; i < n; i++) {
    switch (i % 10 ? 7 : i / 10) {
    case 0: WORK(i); break;
    case 1: out[t] = 5; break;
    case 2: out[t] ^= t; break;
    case 7: WORK(out[t] >> 3); break;
    }
  }
}

int main() {
  LAUNCH(weighed, 1, 64, 100);
}
