// Kernels that flush while only some lanes are active. A sum that read an idle lane would take
// what that lane left in the register.
#include "gpu.h"

#define BRANCH(n) \
  if ((x + (n)) % 64 < (n)) *word = x += (n);
#define BRANCHES(n) BRANCH(n) BRANCH(n + 1) BRANCH(n + 2) BRANCH(n + 3) BRANCH(n + 4) BRANCH(n + 5)

// So many counters share registers, and are flushed every so many rounds.
__global__ void flushes_in_a_long_loop(unsigned *out, unsigned rounds) {
  volatile unsigned *word = out + thread_index();
  unsigned x = thread_index();
  for (unsigned i = 0; i < rounds + (threadIdx.x + 1) % 2 * 300; ++i) {
    x *= 5; // runs 64 * 10 + 32 * 300
    BRANCHES(10) BRANCHES(16) BRANCHES(22) BRANCHES(28) BRANCHES(34) BRANCHES(40)
  }
}

NOINLINE __device__ void leave_if(bool done) {
  if (done) GPU_END_THREAD();
}

// The call may end the wave, so the inner loop flushes at its exit. Other lanes run it each round.
__global__ void flushes_after_a_loop(unsigned *out, unsigned rounds) {
  volatile unsigned *word = out + thread_index();
  unsigned x = thread_index();
  for (unsigned round = 0; round < rounds; ++round) {
    if (threadIdx.x % 4 == round % 4) {
      for (unsigned i = 0; i < rounds; ++i) {
        x *= 5; // runs 16 * 10 * 10
        BRANCHES(30)
      }
    }
    leave_if(*word == ~0u);
  }
  *word += x;
}

int main() {
  LAUNCH(flushes_in_a_long_loop, 1, 64, 10);
  LAUNCH(flushes_after_a_loop, 1, 64, 10);
}
