// A kernel that needs WORDS registers and some more, and has branches to count.
#define EACH _Pragma("unroll") for (int i = 0; i < WORDS; i++)

#ifdef THREADS
#define BOUNDS __attribute__((launch_bounds(THREADS)))
#else
#define BOUNDS
#endif

extern "C" __attribute__((global)) BOUNDS void heavy(float *data, int rounds) {
  int lane = __nvvm_read_ptx_sreg_tid_x();
  float held[WORDS];
  EACH held[i] = data[i * 128 + lane];
  for (int round = 0; round < rounds; round++) {
    float x = data[round];
    if (x > 1) x = data[lane];
    if (x > 2) x = data[lane + 1];
    EACH held[i] = held[i] * x + held[(i + 1) % WORDS];
  }
  EACH data[i * 128 + lane] = held[i];
}

#ifdef CALLS
__attribute__((device, noinline)) float halve(float x) { return x / 2; }

#define TEST(i) if (data[lane + 32 * (i)] > i) data[round + i] = i;
#define TEST4(i) TEST(i) TEST(i + 1) TEST(i + 2) TEST(i + 3)
#define TEST20(i) TEST4(i) TEST4(i + 4) TEST4(i + 8) TEST4(i + 12) TEST4(i + 16)
#define SCAN for (int round = 0; round < data[round]; round++) { TEST20(0) TEST20(20) TEST20(40) TEST20(60) }

// Light, with far more counts than registers.
extern "C" __attribute__((global)) void calling(volatile float *data) {
  int lane = __nvvm_read_ptx_sreg_tid_x();
  SCAN
  data[lane] = halve(data[lane]);
}
#endif
