// A plain build loads the word once, before the loop, and drops the store that is overwritten.
// So must one with more counters in between than LLVM looks past by default.
#include "gpu.h"

template <unsigned steps> __device__ __attribute__((always_inline)) inline unsigned stir(unsigned sum) {
  if constexpr (steps == 0)
    return sum;
  else
    return stir<steps - 1>(sum & 1 << steps % 7 ? sum * 2654435761u >> 3 : sum * 3 + steps);
}

extern "C" __global__ void hoisted(unsigned *out, const unsigned *in, unsigned rounds) {
  unsigned sum = 0;
#pragma clang loop unroll(disable) vectorize(disable) interleave(disable)
  for (unsigned round = 0; round < rounds; round++)
    sum = stir<120>(sum + in[threadIdx.x]);
  out[threadIdx.x] = sum;
}

extern "C" __global__ void overwritten(unsigned *out, unsigned seed) {
  out[threadIdx.x] = 0;
  out[threadIdx.x] = stir<60>(seed + threadIdx.x);
}

int main() {
  Results in(32);
  LAUNCH(hoisted, 1, 32, in.device, 5);
  LAUNCH(overwritten, 1, 32, 5);
}
