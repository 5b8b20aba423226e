// Functions that a plain build inlines, and one that is too large for that.
#include "gpu.h"

template <unsigned ROUNDS> __device__ unsigned mixed(unsigned x, unsigned salt) {
#pragma unroll
  for (unsigned k = 0; k < ROUNDS; k++) x = (x ^ x >> (k % 13 + 3)) * (2 * k + salt);
  return x;
}

// The training never gets past the first test. Each call is there twice, as a single one is always inlined.
extern "C" __global__ void cold_calls(unsigned *out, unsigned n) {
  unsigned t = threadIdx.x;
  if (n < 1000) return;
  out[t] = mixed<60>(t, n);
  for (unsigned i = 0; i < n; i++) out[t] += out[t ^ 1] * i;
  out[t] = mixed<60>(out[t], t);
}

extern "C" __global__ void hot_call(unsigned *out, unsigned n) {
  unsigned t = threadIdx.x, sum = 0;
  for (unsigned i = 0; i < n; i++) sum += mixed<400>(t + i, n);
  if (n > 1000) sum = mixed<400>(sum, t) + mixed<400>(t, sum);
  out[t] = sum;
}

int main() {
  LAUNCH(cold_calls, 1, 64, 20);
  LAUNCH(hot_call, 1, 64, 20);
}
