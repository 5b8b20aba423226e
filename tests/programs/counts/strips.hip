// Loops that the plugin cuts into strips, so as to flush narrow counts in time. With two registers
// their counts have 8 bits, and a strip has 254 trips.
#include "gpu.h"

#define KEEP_LOOP _Pragma("clang loop unroll(disable)")

// Six counts, most of which grow on every trip.
#define TRIP(i)                                                       \
  do {                                                                \
    volatile unsigned *own = &out[thread_index()];                    \
    if ((unsigned)(i) != never) *own = *own * 3 + (unsigned)(i);      \
    if ((unsigned)(i) != never + 1) *own = *own + 1;                  \
    if ((unsigned)(i) != never + 2) *own = *own + 2;                  \
    if ((unsigned)(i) != never + 3) *own = *own + 3;                  \
    if ((unsigned)(i) % 3 == 0) *own = *own ^ 5;                      \
    if ((unsigned)(i) % 5 == threadIdx.x % 5) *own = *own + 7;        \
  } while (0)

// The 32 threads take from 3 trips fewer than `trips` to 4 more.
__device__ inline unsigned own_trips(unsigned trips) { return trips - 3 + threadIdx.x % 8; }

__global__ void upwards(unsigned *out, unsigned never, unsigned trips) {
  KEEP_LOOP for (int i = -100, end = own_trips(trips) - 100; i < end; ++i) {
    TRIP(i); // runs 32 * 254 + 32 * 508 + 32 * 700 + 3 * 16
  }
}

__global__ void downwards(unsigned *out, unsigned never, unsigned trips) {
  KEEP_LOOP for (long long i = own_trips(trips) * 3ll - 1; i > -1; i -= 3) {
    TRIP(i); // runs 32 * 254 + 32 * 508 + 32 * 700 + 3 * 16
  }
}

__global__ void past_its_limit(unsigned *out, unsigned never, unsigned trips) {
  for (int i = threadIdx.x % 7, end = own_trips(trips) * 7; i < end; i += 7) {
    TRIP(i); // runs 32 * 254 + 32 * 508 + 32 * 700 + 3 * 16
  }
}

__global__ void around_zero(unsigned *out, unsigned never, unsigned trips) {
  for (unsigned i = -200u, end = own_trips(trips) - 200; i != end; ++i) {
    TRIP(i); // runs 32 * 254 + 32 * 508 + 32 * 700 + 3 * 16
  }
}

__device__ unsigned words[2 * 704];

__global__ void by_pointer(unsigned *out, unsigned never, unsigned trips) {
  for (unsigned *word = words, *end = word + 2 * own_trips(trips); word != end; word += 2) {
    TRIP(*word); // runs 32 * 254 + 32 * 508 + 32 * 700 + 3 * 16
  }
}

// The variable steps over its limit, and the loop ends some other way.
__global__ void misses_its_limit(unsigned *out, unsigned never, unsigned trips) {
  volatile unsigned left = own_trips(trips);
  for (unsigned i = never & 1;;) {
    TRIP(i); // runs 32 * 254 + 32 * 508 + 32 * 700 + 3 * 16
    left = left - 1;
    if (left == 0) break;
    if ((i += 2) == (trips ^ 1)) break;
  }
}

// The first test already fails.
__global__ void starts_beyond_its_limit(unsigned *out, unsigned never, unsigned trips) {
  int i = trips, end = own_trips(trips) - 10;
  do {
    TRIP(i); // runs 32 * 3
  } while ((i += 2) < end);
}

// A 64-bit variable gives no bound, so this is cut with any registers, every 65,534 trips.
__global__ void without_a_bound(unsigned *out, unsigned long long trips) {
  if (threadIdx.x >= 2) return;
  volatile unsigned *own = &out[thread_index()];
  KEEP_LOOP for (unsigned long long i = 0; i < trips; ++i) {
    if (i != threadIdx.x) {
      *own = i; // runs 2 * 65999
    }
    if (i % 1000 != threadIdx.x) {
      *own = *own + 1; // runs 2 * 66 * 999
    }
  }
}

// One count needs 16 bits beside four of 8, and its sum over the wave needs more.
__global__ void mixes_widths(unsigned *out, unsigned never, unsigned trips) {
  volatile unsigned *own = &out[thread_index()];
  for (unsigned i = 0; i < trips; ++i) {
    if (i != never) *own = *own + 1;
    if (i != never + 1) *own = *own + 2;
    if (i != never + 2) *own = *own + 3;
    if (i != never + 3) *own = *own + 4;
#pragma unroll
    for (unsigned j = 0; j < 16; ++j) {
      if (j != never + i) {
        *own = *own ^ j; // runs 64 * 200 * 16
      }
    }
  }
}

int main() {
  const unsigned NEVER = 1u << 30, TRIPS[] = {254, 508, 700};
  for (unsigned trips : TRIPS) {
    LAUNCH(upwards, 1, 32, NEVER, trips);
    LAUNCH(downwards, 1, 32, NEVER, trips);
    LAUNCH(past_its_limit, 1, 32, NEVER, trips);
    LAUNCH(around_zero, 1, 32, NEVER, trips);
    LAUNCH(by_pointer, 1, 32, NEVER, trips);
    LAUNCH(misses_its_limit, 1, 32, NEVER, trips);
    LAUNCH(starts_beyond_its_limit, 1, 32, NEVER, trips);
  }
  LAUNCH(mixes_widths, 1, 64, NEVER, 200);
  LAUNCH(without_a_bound, 1, 32, 66000);
}
