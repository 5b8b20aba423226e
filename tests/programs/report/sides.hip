// A comment after a statement names it for the tests.
#include "gpu.h"

#define CLAMP(value) do { if (value > 90) value = 90; } while (0)

__host__ __device__ unsigned both(unsigned value) {
  value += 1; // both
#ifdef __HIP_DEVICE_COMPILE__
  if (value % 2 == 0) // device branch
    value += 2; // device arm
#else
  for (int round = 0; round < 5; ++round)
    value += 3; // host arm
#endif
  return value;
}

// The host sees this, and makes no code for it.
__host__ __device__ inline unsigned used_on_the_device(unsigned value) {
  // no code
#ifdef __HIP_DEVICE_COMPILE__
  return value + 1; // device only
#else
  return value + 2; // never compiled
#endif
}

template <class Word, int step> __global__ void scale(unsigned *out) {
  Word value = both(thread_index()); // template
  if (step == 3) // constant
    value += used_on_the_device(value);
  CLAMP(value); // macro
  out[thread_index()] = value;
}

__global__ void decide(unsigned *out) {
  unsigned i = thread_index();
  if (i < 10 && (i % 2 == 0 || i > 500)) // decision
    out[i] = 1; // decided
}

__global__ void never_launched(unsigned *out) {
  out[0] = 1; // never launched
}

int main(int argc, char **) {
  LAUNCH((scale<unsigned, 3>), 1, 40);
  LAUNCH((scale<unsigned long, 4>), 1, 60);
  LAUNCH(decide, 1, 70);
  if (argc > 5)
    LAUNCH((scale<unsigned char, 5>), 1, 1); // never on the host
  for (int call = 0; call < 7; ++call)
    both(call); // host loop
}
