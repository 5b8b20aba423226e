// Loops whose trip counts are easy to get wrong. Every launch has 40 threads.
#include "gpu.h"

#define KEEP_LOOP _Pragma("clang loop unroll(disable)")

__global__ void zero_trips(unsigned *out, int count) {
  for (int i = 0; i < count; ++i) {
    out[thread_index()] += i; // runs 0
  }
  int i = 0;
  do {
    out[thread_index()] += 1; // runs 40
  } while (++i < count);
}

// The count of back edges fits the variable's type, and the count of trips does not.
__global__ void whole_range_of_a_byte(unsigned *out, unsigned char start) {
  unsigned char i = start;
  KEEP_LOOP do {
    out[thread_index()] = out[thread_index()] * 3 + i; // runs 40 * 256
  } while (++i != start);
}

__global__ void wraps_around(unsigned *out, unsigned start) {
  KEEP_LOOP for (unsigned i = start; i != threadIdx.x % 4; ++i) {
    out[thread_index()] = out[thread_index()] * 3 + i; // runs 40 * 3 + 10 * 6
  }
}

__global__ void strides_across_zero(unsigned *out, long long start, long long end) {
  for (long long i = start; i > end; i -= 3) {
    out[thread_index()] = out[thread_index()] * 3 + i; // runs 40 * 7
  }
}

__global__ void triangle(unsigned *out, unsigned side) {
  for (unsigned row = 0; row < side; ++row) {
    for (unsigned column = 0; column < row; ++column) {
      out[thread_index()] = out[thread_index()] * 3 + column; // runs 40 * 45
    }
  }
}

__global__ void breaks_early(unsigned *out, unsigned count) {
  for (unsigned i = 0; i < count; ++i) {
    out[thread_index()] += i; // runs 10 * 1 + 10 * 6 + 10 * 11 + 10 * 12
    if (i == threadIdx.x % 4 * 5) {
      break; // runs 30
    }
    out[thread_index()] *= 3; // runs 10 * 5 + 10 * 10 + 10 * 12
  }
}

// Without counters there would be no loop left.
__global__ void does_nothing(unsigned *out, unsigned count) {
  for (unsigned i = 0; i < count; ++i) {
    (void)out; // runs 40 * 300
  }
}

// More trips than a 16-bit field would hold.
__global__ void runs_long(unsigned *out, unsigned count) {
  if (threadIdx.x >= 2) return;
  unsigned x = 1;
  for (unsigned i = 0; i < count; ++i) {
    if (i % 64 != threadIdx.x) {
      x = x * 5 + i; // runs 2 * 63 * 1100
    }
  }
  out[thread_index()] = x;
}

__global__ void enters_in_the_middle(unsigned *out, unsigned count) {
  unsigned i = 0;
  if (threadIdx.x % 4 == 0) goto middle;
  while (i < count) {
    out[thread_index()] += i; // runs 30 * 5 + 10 * 4
  middle:
    out[thread_index()] *= 3; // runs 40 * 5
    ++i;
  }
}

// An exit that is the same for all lanes, which half of them reach one trip later.
__global__ void continues_unevenly(unsigned *out, unsigned count) {
  volatile unsigned *own = &out[thread_index()];
  for (unsigned i = 0;; ++i) {
    if (threadIdx.x % 2 > i) continue;
    *own = *own * 3 + 1; // runs 40
    if (count > 2) break;
  }
}

int main() {
  LAUNCH(zero_trips, 1, 40, 0);
  LAUNCH(whole_range_of_a_byte, 1, 40, 200);
  LAUNCH(wraps_around, 1, 40, -3u);
  LAUNCH(strides_across_zero, 1, 40, 10, -11);
  LAUNCH(triangle, 1, 40, 10);
  LAUNCH(breaks_early, 1, 40, 12);
  LAUNCH(does_nothing, 1, 40, 300);
  LAUNCH(runs_long, 1, 40, 64 * 1100);
  LAUNCH(continues_unevenly, 1, 40, 3);
  LAUNCH(enters_in_the_middle, 1, 40, 5);
}
