// Wave data. A comment gives each branch of its line as `waves, lanes, diverged`, where `a|b` is a
// for waves of 32 lanes and b for 64. Every branch has one. Those that the IR has too go on with
// the waves that take each way.
//
// Most launches are one block of 70 threads: waves of 32, 32 and 6 lanes, or of 64 and 6.
#include "gpu.h"

#define KERNEL(name) __global__ void name(volatile unsigned *out, unsigned n)
#define T thread_index()
#define WORK(k) out[T] = out[T] * 3 + (k)

KERNEL(conditions) {
  unsigned t = T;
  if (t < 32) WORK(1); // branch 3|2, 70, 0|1, 1, 2
  if (t % 2) {         // branch 3|2, 70, 3|2, 3|2, 3|2
    WORK(2);
    if (t > 40) WORK(3); // branch 3|2, 35, 1, 2, 2|1
  }
  if (t % 2) WORK(4); // branch 3|2, 70, 3|2
  if (n > 1) WORK(5); // branch 3|2, 70, 0, 3|2, 0
  if (t >= 64) {      // branch 3|2, 70, 0, 1, 2|1
    WORK(6);
    if (t == 69) WORK(7); // branch 1, 6, 1, 1, 1
  }
  if (n == 9) { // branch 3|2, 70, 0, 0, 3|2
    WORK(8);
    if (t) WORK(9); // branch 0, 0, 0, 0, 0
  }
  // The optimiser leaves no branch of these.
  if (t % 8 == 0) {} // branch 3|2, 70, 3|2
  if (t < 16) n++;   // branch 3|2, 70, 1
  WORK(n);
}

KERNEL(operators) {
  unsigned t = T;
  if (t < 40 && t % 8 == 0) WORK(1); // branch 3|2, 70, 1; 2|1, 40, 2|1
  if (t < 8 ||                       // branch 3|2, 70, 1
      t % 32 == 20) {                // branch 3|2, 62, 2|1
    if (t & 1) WORK(2);              // branch 2|1, 10, 1
  }
  WORK(t & 1 ? 4 : 5);  // branch 3|2, 70, 3|2
  WORK(t < 64 ? n : t); // branch 3|2, 70, 0
}

KERNEL(uniform_loops) {
  unsigned t = T;
  for (unsigned i = 0; i < n; i++) { // branch 6*3|6*2, 6*70, 0, 5*3|5*2, 3|2
    if (t == i) WORK(1);             // branch 5*3|5*2, 5*70, 5, 5, 5*3|5*2
    if (i & 1) WORK(2);              // branch 5*3|5*2, 5*70, 0, 2*3|2*2, 3*3|3*2
  }
  for (unsigned i = 0; i < 4; i++) // branch 5*3|5*2, 5*70, 0, 4*3|4*2, 3|2
    if (t % 4 == i) WORK(3);       // branch 4*3|4*2, 4*70, 4*3|4*2, 4*3|4*2, 4*3|4*2
  // Long enough to be unrolled at run time, with a remainder.
  unsigned sum = t;
  for (unsigned i = 0; i < 201 * n; i++) sum = sum * 5 + i; // branch 1006*3|1006*2, 1006*70, 0
  if (t % 32 >= 3) {                                         // branch 3|2, 70, 3|2
    for (unsigned i = 0; i < n; i++) sum ^= sum >> i;        // branch 6*3|6*2, 6*61, 0
  }
  WORK(sum);
}

// t % 4 sums to 17*6+1.
KERNEL(divergent_loops) {
  unsigned t = T, sum = t;
  for (unsigned i = 0; i < t % 4; i++) WORK(1); // branch 4*3|4*2, 70+17*6+1, 3*3|3*2, 3*3|3*2, 4*3|4*2
  for (unsigned i = 0; i < t / 32; i++) WORK(2); // branch 1+2+3|2+3, 32+2*32+3*6, 0|1
  // The same, with a last trip that LLVM would like to peel.
  for (unsigned i = 0, end = t % 4 + 1; i != end; i++) // branch 5*3|5*2, 140+17*6+1, 3*3|3*2
    WORK(i == end - 1 ? 5 : 6);                        // branch 4*3|4*2, 70+17*6+1, 3*3|3*2
  // Lane t makes t trips, so a remainder loop would regroup the lanes.
  for (unsigned i = 0; i < t; i++) sum = sum * 5 + i; // branch 32+64+70|64+70, 35*71, 31+31+5|63+5
  unsigned i = 0;
  do {
    WORK(sum);
  } while (i++ < t % 2); // branch 2*3|2*2, 70+35, 3|2
  bool done = false;
  for (i = 0; !done; i++) { // branch 3*3|3*2, 70+70+35, 3|2
    if (i == t % 2) {       // branch 2*3|2*2, 70+35, 3|2
      WORK(3);
      done = true;
    }
  }
  i = 0;
  // Each operand is a branch, and the test of the whole is none.
  while (i < n && i < t % 2) i++; // branch 2*3|2*2, 105, 0; 2*3|2*2, 105, 3|2
  if (n > i) WORK(4);             // branch 3|2, 70, 0
}

// Of the 70 threads, 24 have t % 3 == 0, and 23 each of the others.
KERNEL(jumps) {
  unsigned t = T;
  for (unsigned i = 0; i < n; i++) { // branch 3*3|3*2, 70+46+23, 0
    if (t % 3 == i) break;           // branch 3*3|3*2, 70+46+23, 2*3|2*2
    WORK(1);
  }
  unsigned i = 0;
  while (i++ < 4) {            // branch 5*3|5*2, 5*70, 0
    if ((t + i) % 2) continue; // branch 4*3|4*2, 4*70, 4*3|4*2
    WORK(2);
  }
  // A uniform exit, which half of the lanes reach one trip later than the others.
  for (i = 0;; i++) {
    if (t % 2 > i) continue; // branch 2*3|2*2, 70+35, 3|2
    WORK(3);
    if (n > 2) break; // branch 2*3|2*2, 70, 0
  }
  if (n > 3) WORK(4);  // branch 3|2, 70, 0
  if (t >= 33) return; // branch 3|2, 70, 1
  if (t == 0) WORK(5); // branch 2|1, 33, 1
}

KERNEL(switches) {
  unsigned t = T;
  switch (t % 4) { // branch 3|2, 70, 3|2
  case 0: WORK(1); break;
  case 1: WORK(2);
  case 2: WORK(3); break;
  }
  // Labels of one statement are one way.
  switch (t / 8) { // branch 3|2, 70, 1, 1, 1, 2
  case 3:
  case 0:
  case 2:
  case 1: WORK(4); break;
  case 4: WORK(t); break;
  case 8:
  default: out[t] = 0;
  }
  // So are all the values that have no label.
  switch ((long long)t - 65) { // branch 3|2, 70, 1
  case 1ll << 40: WORK(5); break;
  case 0: WORK(6); break;
  case -100: WORK(7); break;
  }
  // Waves of 32 hold the values 0 to 31; 32 to 39 and 0 to 23; and 24 to 29.
  switch (t % 40) { // branch 3|2, 70, 3|2, 3|2, 2|1, 2, 1, 1, 1
  case 1: WORK(t); break;
  case 25: out[t] = 7; break;
  case 35: out[t] ^= t; break;
  case 30: out[t] += 9; [[fallthrough]];
  case 31: out[t] *= t;
  }
  switch (n) { // branch 3|2, 70, 0
  case 5: WORK(8); break;
  case 6: WORK(9); break;
  }
}

__device__ inline void inlined(volatile unsigned *out) {
  if (T < 16) WORK(1); // branch 2*3|2*2, 70, 2
}

NOINLINE __device__ unsigned called(unsigned t, unsigned limit) {
  return t < limit ? t : limit; // branch 5*3|5*2, 5*70, 4
}

NOINLINE __device__ unsigned recursive(unsigned depth) {
  if (depth == 0) return 1; // branch 4*3|4*2, 70+17*6+1, 3*3|3*2
  return recursive(depth - 1) * 3 ^ depth;
}

template <unsigned Limit> __device__ void instantiated(volatile unsigned *out) {
  if (T < Limit) WORK(2); // branch 2*3|2*2, 2*70, 1|2
}

__attribute__((no_profile_instrument_function)) NOINLINE __device__ unsigned uncounted(unsigned t) {
  return t % 2 ? t / 3 : t;
}

KERNEL(calls) {
  unsigned t = T;
  // The optimiser must not make one of the two.
  if (t % 2) // branch 3|2, 70, 3|2
    inlined(out);
  else
    inlined(out);
  for (unsigned i = 0; i < n; i++) WORK(called(t, i)); // branch 6*3|6*2, 6*70, 0
  instantiated<32>(out);
  instantiated<50>(out);
  // Last, since NVIDIA's threads do not meet again after a recursion.
  WORK(recursive(t % 4) + uncounted(t));
}

struct Guard {
  volatile unsigned *out;
  __device__ ~Guard() { WORK(1); }
};

// Clang's own branches, which run the destructors, are not listed.
KERNEL(destructors) {
  unsigned t = T;
  WORK(t < 5 ? Guard{out}.out[t] : n); // branch 3|2, 70, 1
  for (unsigned i = 0; i < 2; i++) {   // branch 3*3|3*2, 70+64+64, 0
    Guard guard{out};
    if (t % 32 < 2) return; // branch 2*3|2*2, 70+64, 3|2
    WORK(2);
  }
}

// 30 blocks of 8 * 4 * 3 threads: three waves of 32, or one of 64 and one of 32.
KERNEL(blocks) {
  for (unsigned i = 0; i < n; i++) { // branch 6*90|6*60, 6*2880, 0, 5*90|5*60, 90|60
    if (threadIdx.z == 0) WORK(1);   // branch 5*90|5*60, 5*2880, 0|5*30, 5*30, 5*60
    __syncthreads();
  }
}

int main() {
  LAUNCH(conditions, 1, 70, 5);
  LAUNCH(operators, 1, 70, 5);
  LAUNCH(uniform_loops, 1, 70, 5);
  LAUNCH(divergent_loops, 1, 70, 5);
  LAUNCH(jumps, 1, 70, 5);
  LAUNCH(switches, 1, 70, 5);
  LAUNCH(calls, 1, 70, 5);
  LAUNCH(destructors, 1, 70, 5);
  LAUNCH(blocks, dim3(5, 3, 2), dim3(8, 4, 3), 5);
}
