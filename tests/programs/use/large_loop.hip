// A plain build unrolls `height` and leaves it a call. With a profile, LLVM inlines it first.
#include "gpu.h"

__device__ __attribute__((always_inline)) inline float noise(float x, float y, unsigned salt) {
  float left = __builtin_floorf(x), low = __builtin_floorf(y), across = x - left, up = y - low;
  auto corner = [&](int right, int high) {
    unsigned key = (int(left) + right) * 0x9e3779b1u + (int(low) + high) * 0x7feb352du + salt;
    key = (key ^ key >> 16) * 0x85ebca6bu, key = (key ^ key >> 13) * 0xc2b2ae35u;
    return ((key ^ key >> 16) >> 8) * 0x1p-24f;
  };
  across = across * across * (3 - 2 * across), up = up * up * (3 - 2 * up);
  float below = corner(0, 0) + (corner(1, 0) - corner(0, 0)) * across;
  float above = corner(0, 1) + (corner(1, 1) - corner(0, 1)) * across;
  return below + (above - below) * up;
}

__device__ float height(float x, float y) {
  float sum = 0;
#pragma unroll
  for (int octave = 0; octave < 12; octave++)
    sum += noise(x * (1 << octave), y * (1 << octave), octave) / (2 << octave);
  return sum;
}

extern "C" __global__ void marches(unsigned *out, int steps) {
  float x = threadIdx.x * 0.3f, y = threadIdx.x * 0.7f, highest = 0;
  for (int step = 0; step < steps; step++)
    highest = __builtin_fmaxf(highest, height(x + 0.1f * step, y));
  if (highest > 0.97f)
    highest += height(x, y + 0.01f) - height(x, y - 0.01f);
  out[threadIdx.x] = __builtin_bit_cast(unsigned, highest);
}

int main() {
  LAUNCH(marches, 1, 64, 16);
  LAUNCH(marches, 1, 64, 20);
}
