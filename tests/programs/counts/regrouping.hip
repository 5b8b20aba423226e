// Parts of one wave that reach a callee's flush at different times.
//
// On NVIDIA's GPUs they can meet in the middle of it, each with the mask that it read at the start.
#include "gpu.h"

#define BRANCH(n) \
  if ((x + (n)) % 64 < (n)) *word = x += (n);
#define BRANCHES(n) BRANCH(n) BRANCH(n + 1) BRANCH(n + 2) BRANCH(n + 3) BRANCH(n + 4) BRANCH(n + 5)

// One or two trips.
#define LOOP(n, inner)                                                        \
  for (unsigned last = x >> (n) & 1, j = 0; j <= last; j += 1 + (x >> 9 & 1)) { \
    x = x * 5 + 1;                                                            \
    inner;                                                                    \
    *word = x;                                                                \
  }

// It has too many counts to hand to its callers, or to flush with one atomic. In loops like these,
// ptxas has one part of a warp give way to another.
NOINLINE __device__ unsigned wander(volatile unsigned *word, unsigned x, unsigned trips) {
  for (unsigned i = 0; i < trips; ++i) {
    x = x * 5 + 1; // runs 16 * 128 * 8 * 3 + 16 * 128 * 2 * 10
    BRANCHES(10) BRANCHES(16) BRANCHES(22)
    LOOP(9, LOOP(8, LOOP(7, LOOP(6, LOOP(5, LOOP(4, LOOP(3, x += *word)))))))
    x += *word;
  }
  return x; // runs 16 * 128 * 8 * 2
}

__global__ void calls_from_both_arms(unsigned *out, unsigned trips) {
  volatile unsigned *word = out + thread_index();
  unsigned x = thread_index() * 2654435761u;
  for (unsigned round = 0; round < 8; ++round) {
    if (x >> 8 & 1) {
      x = wander(word, x + 1, trips);
    } else {
      x = wander(word, x, trips) * 7 + 1;
    }
    x = wander(word, x, 1 + (threadIdx.x + round) % 4);
  }
  *word += x;
}

int main() { LAUNCH(calls_from_both_arms, 16, 128, 3); }
