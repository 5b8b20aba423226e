// A kernel with no launch bounds that needs WORDS registers and some more, and has branches to count.
#define EACH _Pragma("unroll") for (int i = 0; i < WORDS; i++)

extern "C" __attribute__((global)) void heavy(float *data, int rounds) {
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
