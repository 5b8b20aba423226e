#include "twice.h"

__global__ void long_loop(unsigned *out, unsigned rounds) {
  unsigned value = twice(thread_index());
  for (unsigned round = 0; round < rounds; ++round) {
    value = value * 5 + round; // loop
  }
  out[thread_index()] = only_in_other(value);
}

void launch_other() { LAUNCH(long_loop, 1, 7, 1001); }
