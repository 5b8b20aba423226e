// Lanes that disagree, waves that are not full, and grids of every shape.
#include "gpu.h"

// In IR mode this becomes a select, whose counter's step is the condition. It is false for the
// first lane of every wave.
__global__ void selects(unsigned *out, unsigned rounds) {
  unsigned x = thread_index();
  for (unsigned i = 0; i < rounds; ++i) {
    x = thread_index() % 4 == 3 ? x * 7 : x ^ i; // runs 100 * 9
  }
  out[thread_index()] = x;
}

// The arms differ only in their counters, which tempts the optimiser to merge them.
__global__ void twin_arms(unsigned *out) {
  switch (thread_index() % 4) {
  case 0:
    out[thread_index()] = 1; // runs 25
    break;
  case 1:
  case 2:
    out[thread_index()] = 1; // runs 50
    break;
  default:
    out[thread_index()] = 1; // runs 25
  }
}

__global__ void any_block_size(unsigned *out, unsigned rounds) {
  for (unsigned i = 0; i < rounds; ++i) {
    out[thread_index()] += i; // runs 3 * 2 * 1 + 3 * 2 * 31 + 3 * 2 * 33 + 3 * 2 * 63 + 3 * 2 * 65
  }
  if (threadIdx.x == blockDim.x - 1) {
    out[thread_index()] += 1000; // runs 2 * 5
  }
}

// Fewer lanes than there are counters to flush.
__global__ void one_lane(unsigned *out, unsigned bits) {
  // clang-format off
  if (bits & 1) { out[0] += 1; } if (bits & 2) { out[0] *= 3; } if (bits & 4) { out[0] ^= 5; }
  if (bits & 8) { out[0] += 7; } if (bits & 16) { out[0] *= 9; } if (bits & 32) { out[0] ^= 11; }
  // clang-format on
  if (bits & 64) {
    out[0] += 13; // runs 1
  }
}

// Every lane of a full wave sets the same flags: the largest sum that a packed field must hold.
__global__ void full_waves(unsigned *out, unsigned bits) {
  volatile unsigned *word = out + thread_index();
  if (bits & 1) {
    *word = 1; // runs 256
  }
  if (bits & 2) {
    *word = 2; // runs 0
  }
  if (bits & 4) {
    *word = 3; // runs 256
  }
}

__global__ void last_partial_block(unsigned *out, unsigned count) {
  unsigned index = thread_index();
  if (index >= count) {
    return; // runs 14 * 64 - 837
  }
  if (count - blockIdx.x * blockDim.x < blockDim.x) {
    out[index] = 2; // runs 837 - 13 * 64
  } else {
    out[index] = 1; // runs 13 * 64
  }
}

__global__ void many_returns(unsigned *out, unsigned rounds) {
  unsigned index = thread_index();
  if (index % 10 == 0) {
    return; // runs 10
  }
  for (unsigned i = 1; i <= rounds; ++i) {
    out[index] += i; // runs 10 * 1 + 10 * 2 + 10 * 3 + 10 * 4 + 50 * 5
    if (index % 10 == i) {
      return; // runs 50
    }
  }
  out[index] *= 2; // runs 40
}

__global__ void unreachable_default(unsigned *out, unsigned rounds, unsigned kinds) {
  unsigned x = thread_index();
  for (unsigned i = 0; i < rounds; ++i) {
    switch ((thread_index() + i) % kinds) {
    case 0:
      x += 3; // runs 100 * 4
      break;
    case 1:
      x *= 5; // runs 100 * 4
      [[fallthrough]];
    case 2:
      x ^= x >> 3; // runs 100 * 8
      break;
    default:
      __builtin_unreachable(); // runs 0
    }
  }
  out[thread_index()] = x; // runs 100
}

__global__ void trap_not_taken(unsigned *out, unsigned rounds) {
  for (unsigned i = 0; i < rounds; ++i) {
    if (out[thread_index()] > 1000) {
      __builtin_trap(); // runs 0
    }
    out[thread_index()] += i; // runs 100 * 6
  }
}

// Each block takes its own slot, or shares one: more blocks than there are slots.
__global__ void three_dimensions(unsigned *out) {
  out[thread_index()] = threadIdx.y + blockIdx.z; // runs 11 * 7 * 5 * 5 * 3 * 3
  if (blockIdx.y == 6 && threadIdx.z == 2) {
    out[thread_index()] += 50; // runs 11 * 5 * 5 * 3
  }
}

__global__ void reduces(unsigned *out) {
  __shared__ unsigned partial[128];
  partial[threadIdx.x] = thread_index();
  for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
    __syncthreads(); // runs 3 * 128 * 7
    if (threadIdx.x < half) {
      partial[threadIdx.x] += partial[threadIdx.x + half]; // runs 3 * 127
    }
  }
  __syncthreads();
  out[thread_index()] = partial[0];
}

// It returns, and so flushes, with holes in the wave and without its first lane.
NOINLINE __device__ unsigned some_lanes(unsigned x) {
  for (unsigned i = x % 4; i > 0; --i) {
    x = x * x + i; // runs 25 * 1 + 25 * 3
  }
  return x; // runs 50
}

__global__ void calls_from_some_lanes(unsigned *out) {
  if (thread_index() % 2) out[thread_index()] = some_lanes(thread_index());
}

__global__ void launched_often(unsigned *out) {
  out[thread_index()] += 1; // runs 20 * 40
}

int main() {
  LAUNCH(selects, 1, 100, 9);
  LAUNCH(twin_arms, 1, 100);
  const unsigned sizes[] = {1, 31, 33, 63, 65};
  for (unsigned size : sizes) LAUNCH(any_block_size, 2, size, 3);
  LAUNCH(one_lane, 1, 1, 127);
  LAUNCH(full_waves, 2, 128, 5);
  LAUNCH(last_partial_block, 14, 64, 837);
  LAUNCH(many_returns, 1, 100, 5);
  LAUNCH(unreachable_default, 1, 100, 12, 3);
  LAUNCH(trap_not_taken, 1, 100, 6);
  LAUNCH(three_dimensions, dim3(11, 7, 5), dim3(5, 3, 3));
  LAUNCH(reduces, 3, 128);
  LAUNCH(calls_from_some_lanes, 1, 100);
  Results results(40);
  for (int i = 0; i < 20; ++i) launched_often<<<1, 40>>>(results.device);
  results.print("launched_often");
}
