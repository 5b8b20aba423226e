// One loop and one test around calls that are full of branches, or with NO_LIBRARY around none.
#include "gpu.h"

#ifdef NO_LIBRARY
#define powf(x, y) ((x) * (y))
#define sinf(x) ((x) + 1)
#endif

#ifdef NEVER
// The library's only call vanishes when this is inlined, after it has swayed the inliner.
__device__ float raise(float x, float y, bool exactly) { return exactly ? powf(x, y) : x * y; }
#define powf(x, y) raise(x, y, false)
#define sinf(x) raise(x, 2, false)
#endif

#define TEST(i) if (words[i] > i) words[i + 1] = i;
#define TEST4(i) TEST(i) TEST(i + 1) TEST(i + 2) TEST(i + 3)
#define TEST16(i) TEST4(i) TEST4(i + 4) TEST4(i + 8) TEST4(i + 12)
#define TEST64(i) TEST16(i) TEST16(i + 16) TEST16(i + 32) TEST16(i + 48)
__device__ void large(volatile unsigned *words) { TEST64(0) TEST64(64) TEST64(128) }
__device__ void small(volatile unsigned *words) { if (words[0] < 1) large(words); }

extern "C" __global__ void powers(unsigned *out, int rounds) {
#ifdef NEVER
  if (rounds < 0) small(out), small(out + 1), large(out + 2);
#endif
  float sum = 0, x = 1 + threadIdx.x * 0.125f;
  for (int i = 0; i < rounds; ++i) {
    sum += powf(x, i * 0.25f);
    if ((i + threadIdx.x) % 4 == 0) out[threadIdx.x] += (unsigned)(100 * sinf(sum) + 100);
  }
}

int main() { LAUNCH(powers, 1, 64, 8); }
