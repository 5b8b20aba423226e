// One loop and one test around calls that are full of branches, or with NO_LIBRARY around none.
#include "gpu.h"

#ifdef NO_LIBRARY
#define powf(x, y) ((x) * (y))
#define sinf(x) ((x) + 1)
#endif

extern "C" __global__ void powers(unsigned *out, int rounds) {
  float sum = 0, x = 1 + threadIdx.x * 0.125f;
  for (int i = 0; i < rounds; ++i) {
    sum += powf(x, i * 0.25f);
    if ((i + threadIdx.x) % 4 == 0) out[threadIdx.x] += (unsigned)(100 * sinf(sum) + 100);
  }
}

int main() { LAUNCH(powers, 1, 64, 8); }
