// Functions that a plain build inlines, and one that is too large for that.
#include "gpu.h"

// No loop, which would be small enough to inline before it is unrolled.
template <class, unsigned... K> struct Rounds {
  __device__ __attribute__((always_inline)) static unsigned of(unsigned x, unsigned salt) {
    ((x = (x ^ x >> (K % 13 + 3)) * (2 * K + salt)), ...);
    return x;
  }
};

template <unsigned ROUNDS> __device__ unsigned mixed(unsigned x, unsigned salt) {
  using Half = __make_integer_seq<Rounds, unsigned, ROUNDS / 2>;
  return Half::of(Half::of(x, salt), salt + 1);
}

// The training never gets past the first test. Each call is there twice, as a single one is always inlined.
extern "C" __global__ void cold_calls(unsigned *out, unsigned n) {
  unsigned t = threadIdx.x;
  if (n < 1000) return;
  out[t] = mixed<100>(t, n);
  for (unsigned i = 0; i < n; i++) out[t] += out[t ^ 1] * i;
  out[t] = mixed<100>(out[t], t);
}

extern "C" __global__ void hot_call(unsigned *out, unsigned n) {
  unsigned t = threadIdx.x, sum = 0;
  for (unsigned i = 0; i < n; i++) sum += mixed<300>(t + i, n);
  if (n > 1000) sum = mixed<300>(sum, t) + mixed<300>(t, sum);
  out[t] = sum;
}

int main() {
  LAUNCH(cold_calls, 1, 64, 20);
  LAUNCH(hot_call, 1, 64, 20);
}
