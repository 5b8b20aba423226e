// On AMDGPU one lane ends its whole wave, along with lanes that wait for it and have counts to
// give. Nothing is counted after the point where they wait, so the order of blocks is of no
// account. That holds in the front end's modes alone: IR mode counts edges to the return.
#include "gpu.h"

NOINLINE __device__ void leave() { GPU_END_THREAD(); }

__global__ void one_lane_ends(unsigned *out) {
  volatile unsigned *word = out + thread_index(); // runs 100
  for (unsigned i = 0; i < threadIdx.x % 4; ++i) {
    *word = *word + i; // runs 25 * 6
  }
  if (threadIdx.x % 32 == 3) leave();
}

__global__ void some_lanes_returned(unsigned *out) {
  volatile unsigned *word = out + thread_index(); // runs 100
  if (threadIdx.x % 2) {
    for (unsigned i = 0; i < threadIdx.x % 4; ++i) {
      *word = *word + i; // runs 25 * 4
    }
    GPU_END_THREAD();
  }
}

__global__ void some_lanes_left_the_loop(unsigned *out, unsigned last) {
  volatile unsigned *word = out + thread_index(); // runs 100
  for (unsigned i = 0; i < threadIdx.x % 4 * 2; ++i) {
    *word = *word + i; // runs 25 * 2 + 25 * 3 + 25 * 3
    if (i == last) leave();
  }
}

int main() {
  LAUNCH(one_lane_ends, 1, 100);
  LAUNCH(some_lanes_returned, 1, 100);
  LAUNCH(some_lanes_left_the_loop, 1, 100, 2);
}
