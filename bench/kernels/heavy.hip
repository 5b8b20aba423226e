// Each of these is hard to count for a reason of its own, which programs of others have shown.
#include "gpu.h"
#include "random.h"

// No branch, and more registers than a block of 1,024 threads leaves.
KERNEL mixing(float *out, const float *in, int n) {
  constexpr int VALUES = 96;
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float state[VALUES], next[VALUES];
#pragma unroll
  for (int k = 0; k < VALUES; k++)
    state[k] = in[k * n + i];
#pragma unroll
  for (int round = 0; round < 3; round++) {
#pragma unroll
    for (int k = 0; k < VALUES; k++)
      next[k] = state[k] * state[(5 * k + 3) % VALUES] - state[(k + 41) % VALUES];
#pragma unroll
    for (int k = 0; k < VALUES; k++)
      state[k] = next[k];
  }
#pragma unroll
  for (int k = 0; k < VALUES; k++)
    out[k * n + i] = state[k];
}

// Two loops that a plain build unrolls, and folds to a few comparisons.
KERNEL roulette(int *out, const float *rolls, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  float shares[] = {0.2f, 0.03f, 0.17f, 0.1f, 0.04f, 0.16f, 0.09f, 0.01f, 0.12f, 0.08f};
  float roll = rolls[i];
  int chosen = 0;
  for (; chosen < 9; chosen++) {
    float bound = 0;
    for (int k = 0; k <= chosen; k++)
      bound += shares[k];
    if (roll < bound)
      break;
  }
  out[i] = chosen;
}

#define COUPON(BIT)                                                                                \
  if (calendar >> (BIT) & 1)                                                                       \
    value = value * 0.9995f + (BIT);
#define COUPONS(BIT) COUPON(BIT) COUPON(BIT + 1) COUPON(BIT + 2) COUPON(BIT + 3)

__device__ __forceinline__ float present_value(uint32_t &calendar, float value, int years) {
  for (int year = 0; year < years; year++) {
    calendar = calendar * 747796405u + 2891336453u;
    COUPONS(8) COUPONS(12) COUPONS(16) COUPONS(20) COUPONS(24)
  }
  return value;
}

// A loop of many branches, inlined both before a loop with no bound and in it.
KERNEL solver(float *out, const float *guesses, int years, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  uint32_t calendar = Random::scramble(i);
  float guess = guesses[i], step = 1, value = present_value(calendar, guess, years);
  do {
    value = present_value(calendar, value, years);
    step *= 0.8f;
  } while (step > 0.1f + 0.02f * guess);
  out[i] = value;
}

// All its branches but one are the device library's.
KERNEL discounts(float *out, const float *rates, int terms, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  float rate = 1 + rates[i], sum = 0;
  for (int term = 0; term < terms; term++)
    sum += powf(rate, -0.5f * term) * powf(rate + 1, 0.1f * term) + powf(rate + 2, -0.25f * term);
  out[i] = sum;
}
