// Recursions whose frames counting makes grow the most: the smallest frames, with many branches.
#define DEVICE extern "C" __attribute__((device))

DEVICE int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

#define DIVIDE(by)       \
  if (x % (by) == 1) {   \
    x /= (by);           \
    if (x & 4) continue; \
    if (x & 8) --x;      \
  }
#define DIVIDE_4(by) DIVIDE(by) DIVIDE(by + 2) DIVIDE(by + 6) DIVIDE(by + 8)
#define RECURSION(name, steps)     \
  DEVICE unsigned name(unsigned n) { \
    if (!n) return 1;              \
    unsigned x = name(n - 1);      \
    while (x > 1) {                \
      steps x >>= 1;               \
    }                              \
    return x * 3 ^ 5;              \
  }

RECURSION(short_loop, DIVIDE_4(3))
RECURSION(long_loop, DIVIDE_4(3) DIVIDE_4(13) DIVIDE_4(23) DIVIDE_4(33))

extern "C" __attribute__((global)) void recurse(unsigned *out) {
  unsigned n = __nvvm_read_ptx_sreg_tid_x();
  out[n] = fibonacci(n) + short_loop(n) + long_loop(n);
}
