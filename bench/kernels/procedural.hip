// Values computed from little input, by loops and branches.
#include "gpu.h"
#include "random.h"

// A tight loop that each lane leaves at its own time.
KERNEL mandelbrot(int *out, int width, int height, int limit) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height)
    return;
  float start_real = 2.8f * x / width - 2.1f, start_imaginary = 2.6f * y / height - 1.3f;
  float real = 0, imaginary = 0;
  int steps = 0;
  while (steps < limit && real * real + imaginary * imaginary <= 4) {
    float next = real * real - imaginary * imaginary + start_real;
    imaginary = 2 * real * imaginary + start_imaginary;
    real = next;
    steps++;
  }
  out[y * width + x] = steps;
}

__device__ __attribute__((noinline)) float compress(float value, float knee) {
  if (value < 0)
    value = -value;
  for (int pass = 0; pass < 4 && value > 1.5f; pass++)
    value = sqrtf(value);
  if (knee > value)
    return value / (knee + 1);
  return value + 0.5f * knee;
}

// Eight operations, for each of four constants.
#define OPERATIONS(FIRST, CONSTANT)                                                                \
  case FIRST:                                                                                      \
    a = a * CONSTANT + b;                                                                          \
    break;                                                                                         \
  case FIRST + 1:                                                                                  \
    b = b * CONSTANT - c;                                                                          \
    break;                                                                                         \
  case FIRST + 2:                                                                                  \
    c = CONSTANT * a * b;                                                                          \
    break;                                                                                         \
  case FIRST + 3:                                                                                  \
    d = d * CONSTANT + a;                                                                          \
    break;                                                                                         \
  case FIRST + 4:                                                                                  \
    if (a > b)                                                                                     \
      a = memory[(i + step + FIRST) & 0xffff];                                                     \
    break;                                                                                         \
  case FIRST + 5:                                                                                  \
    if (c < CONSTANT)                                                                              \
      c = random.next();                                                                           \
    break;                                                                                         \
  case FIRST + 6:                                                                                  \
    if (d > 2)                                                                                     \
      d = CONSTANT / d;                                                                            \
    else if (d < -2)                                                                               \
      d = sqrtf(-d);                                                                               \
    break;                                                                                         \
  case FIRST + 7:                                                                                  \
    b = CONSTANT * fmaxf(b, d);                                                                    \
    break;

// A bytecode machine: many counters in one loop. Each 64 threads run one of 64 programs.
KERNEL interpreter(float *out, const uint8_t *programs, const float *memory, int length, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  const uint8_t *program = programs + i / 64 % 64 * length;
  float a = memory[i & 0xffff], b = memory[(i + 1) & 0xffff], c = 0.5f, d = 1;
  Random random(i);
  for (int step = 0; step < length; step++) {
    switch (program[step]) {
      OPERATIONS(0, 0.125f)
      OPERATIONS(8, 0.25f)
      OPERATIONS(16, 0.5f)
      OPERATIONS(24, 0.75f)
    case 32:
      a = compress(3 * a, b);
      break;
    default:
      c = -c;
    }
    if (!(fabsf(c) < 100))
      c = random.next();
  }
  out[i] = a + b + c + d;
}
