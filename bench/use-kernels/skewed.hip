// Kernels whose inputs are skewed in ways that only a profile can tell the compiler.
#include "../kernels/gpu.h"
#include "../kernels/random.h"

// A stack machine's inner loop. Real programs spend most of their time in a few operations.
KERNEL bytecode(float *out, const uint8_t *programs, const float *constants, int length, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  const uint8_t *program = programs + i / 1024 % 64 * length;
  float top = constants[i & 0xff], under = 0.5f, saved = 1;
  for (int step = 0; step < length; step++) {
    float old = top;
    switch (program[step]) {
    case 0: top = -top; break;
    case 1: top = fabsf(top); break;
    case 2: top = sqrtf(fabsf(top)); break;
    case 3: top = under, under = old; break;
    case 4: under = top; break;
    case 5: saved = top; break;
    case 6: top = saved, under = old; break;
    case 7: top = 0.5f * (top + under); break;
    case 8: top = 0.5f * (top - under); break;
    case 9: top = fminf(top, under); break;
    case 10: top = fmaxf(top, under); break;
    case 11: top = 0.75f * top + 0.25f * saved; break;
    case 12: top = top / (1 + under * under); break;
    case 13: top = constants[(i + step) & 0xff]; break;
    case 14: top = floorf(4 * top) * 0.25f; break;
    default: top = top < under ? 1 : 0;
    }
  }
  out[i] = top + under + saved;
}

// A bank of filters, which an outlier resets by a fit that needs many registers. Few lanes meet an
// outlier on any trip, but most waves do.
KERNEL TIGHT_BOUNDS outliers(float *out, const float *signal, int steps, int n) {
  constexpr int FILTERS = TIGHT_REGISTERS * 5 / 8, WINDOW = TIGHT_REGISTERS / 2;
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  float state[FILTERS];
#pragma unroll
  for (int k = 0; k < FILTERS; k++)
    state[k] = signal[(i + k) & 0xffff];
  for (int step = 0; step < steps; step++) {
    int at = (i + 977 * step) & 0xffff;
    float sample = signal[at];
    if (fabsf(sample) > 2) {
      float window[WINDOW], mean = 0;
#pragma unroll
      for (int k = 0; k < WINDOW; k++)
        mean += window[k] = signal[(at + k) & 0xffff];
      mean /= WINDOW;
      sample = 0;
#pragma unroll
      for (int k = 0; k < WINDOW; k++)
        sample += fminf(window[k], mean) * (1.0f / (k + 2));
    }
#pragma unroll
    for (int k = 0; k < FILTERS; k++)
      state[k] += (sample - state[k]) * (1.0f / (k + 2));
  }
  float sum = 0;
#pragma unroll
  for (int k = 0; k < FILTERS; k++)
    sum += state[k];
  out[i] = sum;
}

// Value noise at one scale.
__device__ __forceinline__ float noise(float x, float y, uint32_t salt) {
  float left = floorf(x), low = floorf(y), across = x - left, up = y - low;
  auto corner = [&](int right, int high) {
    uint32_t key = (int(left) + right) * 0x9e3779b1u + (int(low) + high) * 0x7feb352du + salt;
    return (Random::scramble(key) >> 8) * 0x1p-24f;
  };
  across = across * across * (3 - 2 * across), up = up * up * (3 - 2 * up);
  float below = corner(0, 0) + (corner(1, 0) - corner(0, 0)) * across;
  float above = corner(0, 1) + (corner(1, 1) - corner(0, 1)) * across;
  return below + (above - below) * up;
}

// Too large to inline by default.
__device__ float height(float x, float y) {
  float sum = 0;
#pragma unroll
  for (int octave = 0; octave < 12; octave++)
    sum += noise(x * (1 << octave), y * (1 << octave), octave) / (2 << octave);
  return sum;
}

// Marches along a line of sight over that terrain: one hot call, and two that are rare.
KERNEL terrain(float *out, const float *places, int steps, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  float x = places[2 * i], y = places[2 * i + 1], highest = 0;
  for (int step = 0; step < steps; step++)
    highest = fmaxf(highest, height(x + 0.1f * step, y));
  if (highest > 0.97f)
    highest += height(x, y + 0.01f) - height(x, y - 0.01f);
  out[i] = highest;
}

// Sums over a mesh's cells, which may have any number of faces, and here have one to three.
KERNEL short_rows(float *out, const int *starts, const float *weights, int cells, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  float value = 0.001f * (i & 0xff);
  for (int cell = 0; cell < cells; cell++) {
    float flux = 0;
    for (int face = starts[cell]; face < starts[cell + 1]; face++)
      flux += weights[face] * (value - flux);
    value += 0.01f * flux;
  }
  out[i] = value;
}

// The same shape with rows of hundreds, and a longer body.
KERNEL long_rows(float *out, const int *starts, const float *weights, int cells, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  float place = 0.001f * (i & 0x3ff), total = 0;
  for (int cell = 0; cell < cells; cell++)
    for (int face = starts[cell]; face < starts[cell + 1]; face++) {
      float gap = fabsf(weights[face] - place);
      total += gap < 0.5f ? 1 - gap * gap * (6 - 6 * gap) : fmaxf(0, 1 - gap) * (1 - gap);
    }
  out[i] = total;
}

// A path tracer's bounces. Most surfaces are matt.
KERNEL materials(float *out, const uint8_t *surfaces, int bounces, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  Random random(i);
  float cosine = random.next(), carried = 1, light = 0;
  for (int bounce = 0; bounce < bounces; bounce++) {
    float chance = random.next();
    switch (surfaces[(i / 16 + 4099 * bounce) & 0xffff]) {
    case 0: // Mirror.
      carried *= 0.95f;
      break;
    case 1: { // Glass.
      float grazing = 1 - cosine, squared = grazing * grazing;
      if (chance > 0.04f + 0.96f * squared * squared * grazing)
        cosine = sqrtf(1 - (1 - cosine * cosine) / 2.25f);
      break;
    }
    case 2: { // Rough metal.
      float facet = sqrtf((1 - chance) / (1 - 0.91f * chance));
      carried *= 2 * cosine / (cosine + sqrtf(0.09f + 0.91f * cosine * cosine));
      cosine = fabsf(2 * facet * facet * cosine - cosine);
      break;
    }
    case 3: // Lamp.
      light += 4 * carried;
      break;
    case 4: // Fog.
      carried *= 1 / (1 + chance);
      cosine = random.next();
      break;
    case 5: // Matt.
      carried *= 0.9f + 0.1f * cosine;
      cosine = 0.5f * (chance + 1 - chance * chance);
      break;
    default: // Sky.
      light += carried * cosine;
      carried = 1;
    }
  }
  out[i] = light + carried;
}
