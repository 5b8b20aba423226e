// A kernel called NAME, and launch_NAME to launch it. In front-end mode each launch counts
// [100, 25, 100 * rounds].
#include "gpu.h"

#define JOIN(a, b) a##b
#define LAUNCHER(name) JOIN(launch_, name)

extern "C" __global__ void NAME(unsigned *out, unsigned rounds) {
  unsigned index = thread_index(), value = index;
  if (index % 4 == 0) value += 7;
  for (unsigned round = 0; round < rounds; ++round) value = (value ^ value >> 3) * 5 + round;
  out[index] = value;
}

extern "C" void LAUNCHER(NAME)(unsigned *out, unsigned rounds, hipStream_t stream) {
  NAME<<<2, 50, 0, stream>>>(out, rounds);
}
