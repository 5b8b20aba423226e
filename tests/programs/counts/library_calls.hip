// Calls into HIP's own headers and device libraries, which IR mode instruments too.
#include "gpu.h"

#ifdef __HIP__
#define SHUFFLE_XOR(value, distance) __shfl_xor(value, distance, 32)
#define BALLOT(lanes, vote) __ballot(vote)
#else
#define SHUFFLE_XOR(value, distance) __shfl_xor_sync(~0u, value, distance)
#define BALLOT(lanes, vote) __ballot_sync(lanes, vote)
#endif

__global__ void does_math(unsigned *out) {
  float x = thread_index();
  for (unsigned i = 0; i < 3; ++i) {
    x = sinf(x) * 100 + sqrtf(i + fabsf(x)); // runs 70 * 3
  }
  out[thread_index()] = x + 200;
}

// The result of a cross-lane operation shows whether counting changed which lanes run together.
__global__ void votes(unsigned *out) {
  unsigned x = thread_index();
  for (unsigned distance = 1; distance < 32; distance *= 2) {
    x += SHUFFLE_XOR(x, distance); // runs 128 * 5
    if (threadIdx.x % 4 == 1) {
      x += __popcll(BALLOT(0x22222222, threadIdx.x % 3)); // runs 32 * 5
    }
  }
  out[thread_index()] = x;
}

__global__ void adds_atomically(unsigned *out) {
  if (thread_index() % 7 == 0) {
    atomicAdd(out + thread_index() % 2, thread_index()); // runs 10
  }
}

int main() {
  LAUNCH(does_math, 1, 70);
  LAUNCH(votes, 1, 128);
  LAUNCH(adds_atomically, 1, 70);
}
