// Kernels that leave no registers or shared memory to spare.
#include "gpu.h"

#define TIMES4(X, n) X(4 * (n)) X(4 * (n) + 1) X(4 * (n) + 2) X(4 * (n) + 3)
#define TIMES16(X, n) TIMES4(X, 4 * (n)) TIMES4(X, 4 * (n) + 1) TIMES4(X, 4 * (n) + 2) TIMES4(X, 4 * (n) + 3)
#define TIMES64(X, n) TIMES16(X, 4 * (n)) TIMES16(X, 4 * (n) + 1) TIMES16(X, 4 * (n) + 2) TIMES16(X, 4 * (n) + 3)

#define BRANCH(n) \
  if ((x + (n)) % 512 < (n)) *word = x += (n);

// A lane has 256 vector registers at most, and 128 in a block of 1024 threads.
__global__ void more_counters_than_registers(unsigned *out, unsigned rounds) {
  volatile unsigned *word = out + thread_index();
  unsigned x = thread_index();
  for (unsigned i = 0; i < rounds; ++i) {
    x *= 5; // runs 1024 * 3 + 37 * 5
    TIMES64(BRANCH, 0) TIMES64(BRANCH, 1) TIMES64(BRANCH, 2) TIMES64(BRANCH, 3) TIMES16(BRANCH, 16)
    if (i == 1) {
      x += 1; // runs 1024 + 37
    }
  }
}

__global__ void more_counters_than_lanes(unsigned *out) {
  volatile unsigned *word = out + thread_index();
  unsigned x = thread_index() * 7;
  TIMES64(BRANCH, 1) TIMES16(BRANCH, 8)
  if (threadIdx.x % 2) {
    *word = 1; // runs 50
  }
}

__global__ void __launch_bounds__(1024) at_register_limit(unsigned *out, unsigned rounds) {
  unsigned state[112];
#pragma unroll
  for (unsigned i = 0; i < 112; ++i) state[i] = thread_index() * i;
  for (unsigned round = 0; round < rounds; ++round) {
#pragma unroll
    for (unsigned i = 0; i < 112; ++i) {
      state[i] += state[(i + 1) % 112] >> 1; // runs 1024 * 2 * 112
    }
    volatile unsigned *word = out + thread_index();
    unsigned x = state[0];
    TIMES16(BRANCH, 8)
  }
#pragma unroll
  for (unsigned i = 0; i < 112; ++i) out[thread_index()] ^= state[i];
}

#ifdef __HIP__
constexpr unsigned shared_words = 64 * 1024 / 4;
#else
constexpr unsigned shared_words = 48 * 1024 / 4;
#endif

__device__ inline void rotate_through(unsigned *shared, unsigned *out) {
  for (unsigned i = threadIdx.x; i < shared_words; i += blockDim.x) shared[i] = i * i;
  __syncthreads(); // runs 2 * 1024
  for (unsigned i = threadIdx.x; i < shared_words; i += blockDim.x) {
    out[thread_index()] += shared[shared_words - 1 - i];
  }
}

__global__ void all_shared_memory(unsigned *out) {
  __shared__ unsigned shared[shared_words];
  rotate_through(shared, out);
}

// Here the compiler cannot know that nothing is left.
__global__ void all_shared_memory_at_launch(unsigned *out) {
  extern __shared__ unsigned shared[];
  rotate_through(shared, out);
}

int main() {
  LAUNCH(more_counters_than_registers, 1, 1024, 3);
  LAUNCH(more_counters_than_registers, 1, 37, 5);
  LAUNCH(more_counters_than_lanes, 1, 100);
  LAUNCH(at_register_limit, 1, 1024, 2);
  LAUNCH(all_shared_memory, 1, 1024);
  Results results(1024);
  all_shared_memory_at_launch<<<1, 1024, shared_words * 4>>>(results.device);
  results.print("all_shared_memory_at_launch");
}
