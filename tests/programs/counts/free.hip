// Counts that move out of the optimiser's way, and counts that share registers in loops of any shape.
#include "gpu.h"

#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

// Both loops have a closed form, and vanish.
extern "C" __global__ void idle_loops(unsigned *out, int months) {
  int month = months + 12 * (INDEX % 4), year = 0, sum = 0;
  while (month > 12) {
    month -= 12, year += 1; // runs 16*2 + 16*3 + 16*4 + 16*5
  }
  do {
    sum += 3; // runs 16*2 + 16*3 + 16*4 + 16*5
  } while (--year > 0);
  out[INDEX] = month + sum;
}

// Every branch becomes a select.
extern "C" __global__ void selects(unsigned *out, unsigned bit) {
  unsigned x = INDEX, y = 0;
  if (x & bit) {
    y += 1; // runs 32
    if (x & 2 && x & 4) {
      y ^= 8; // runs 8
    } else {
      y += x; // runs 24
    }
  }
  if (x & 8 || x & 16) {
    y *= 3; // runs 48
  }
  out[INDEX] = y;
}

// A plain build unrolls both loops, and folds the sums to constants.
extern "C" __global__ void folded(unsigned *out, unsigned scale) {
  unsigned shares[12] = {2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2}, pick = 0;
  for (int i = 0; i < 12; i++) {
    unsigned sum = 0; // runs 16*2 + 16*3 + 16*4 + 16*5
    for (int j = i; j > 0; j--) sum += shares[j];
    if (INDEX % 8 * scale < sum) {
      pick = i; // runs 64
      break;
    }
  }
  out[INDEX] = pick;
}

// With few registers these take halves of a word, which one lane's count outgrows.
__device__ __attribute__((always_inline)) inline unsigned stir(unsigned x, unsigned trips) {
  for (unsigned i = 0; i < trips; ++i) {
    x = x * 5 + 1; // runs 4 * 70000 + 4 * 3 * 30000
    if (i % 2) {
      x ^= x >> 3; // runs 4 * 80000
    }
    if (i % 4) {
      x += x >> 5; // runs 4 * 40000 * 3
    }
    if (i % 8) {
      x -= x >> 7; // runs 4 * 20000 * 7
    }
    if (i % 16) {
      x ^= x << 2; // runs 4 * 10000 * 15
    }
  }
  return x;
}

extern "C" __global__ void inlined_twice(unsigned *out, unsigned first, unsigned later, unsigned rounds) {
  unsigned x = stir(INDEX, first);
  while (rounds--) x = stir(x, later);
  out[INDEX] = x;
}

// Each long run fits half of a word, but one lies within the other.
__device__ __attribute__((always_inline)) inline void poll(volatile unsigned *flags, int trips) {
#pragma nounroll
  for (int i = 0; i < trips; i++) {
    if (flags[0]) {
      flags[1] = 1; // runs 2 * 200 * 120 + 24000
    }
    if (flags[2]) {
      flags[3] = 1; // runs 2 * 200 * 120 + 24000
    }
  }
}

extern "C" __global__ void one_within_another(unsigned *out, int rounds, int when) {
  out[0] = out[2] = 1;
#pragma nounroll
  for (int round = 0; round < rounds; round++) {
#pragma nounroll
    for (int step = 0; step < 200; step++) {
      if (round * 200 + step == when) poll(out, 24000);
      poll(out, 120);
    }
  }
}

// With few registers these take two bits each.
#define TRY(bit) if (x >> (bit) % 6 & 1) y = y * 3 + bit;
#define TRY6(bit) TRY(bit) TRY(bit + 1) TRY(bit + 2) TRY(bit + 3) TRY(bit + 4) TRY(bit + 5)

extern "C" __global__ void many_bits(unsigned *out) {
  unsigned x = INDEX, y = 0;
  TRY6(0) TRY6(6) TRY6(12) TRY6(18)
  if (x % 4) {
    y ^= 1; // runs 48
  }
  out[INDEX] = y;
}

int main() {
  LAUNCH(idle_loops, 1, 64, 30);
  LAUNCH(selects, 1, 64, 1);
  LAUNCH(folded, 1, 64, 1);
  LAUNCH(inlined_twice, 1, 4, 70000, 30000, 3);
  LAUNCH(one_within_another, 1, 1, 2, 200);
  LAUNCH(many_bits, 1, 64);
}
