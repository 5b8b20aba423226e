// Kernels that the plain build still changes after its counters would have been placed.
#include "gpu.h"

#define ADD(to, amount) __hip_atomic_fetch_add(to, amount, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT)

// The loop becomes a formula.
extern "C" __global__ void folded(unsigned *out) {
  int sum = 0;
  for (int k = 1; k <= int(threadIdx.x) * 16; k++)
    sum++;
  out[threadIdx.x] = sum;
}

// One lane adds for its wave.
extern "C" __global__ void summed(unsigned *out, const unsigned *in) {
  __shared__ unsigned sum;
  sum = 0;
  __syncthreads();
  ADD(&sum, in[threadIdx.x]);
  __syncthreads();
  out[threadIdx.x] = sum;
}

extern "C" __global__ void summed_by_one(unsigned *out, const unsigned *in) {
  unsigned own = in[threadIdx.x];
  for (unsigned k = 0; k < 6; k++)
    own = own * own + k;
  out[threadIdx.x] = own;
  if (threadIdx.x == 0)
    ADD(out, own);
}

// The loads move into the branch.
extern "C" __global__ void sunk(unsigned *out, const unsigned *in, unsigned lanes) {
  unsigned sum = 0;
  for (unsigned k = 0; k < 16; k++)
    sum = sum * 3 + in[threadIdx.x * 128 + k * 5];
  if (threadIdx.x < lanes)
    out[threadIdx.x] = sum;
}

int main() {
  Results in(64 * 128);
  LAUNCH(folded, 1, 64);
  LAUNCH(summed, 1, 64, in.device);
  LAUNCH(summed_by_one, 1, 64, in.device);
  LAUNCH(sunk, 1, 64, in.device, 1);
}
