// Dense and sparse linear algebra. Matrices are row-major.
#include "gpu.h"

// Bound by memory, with a few instructions to a thread.
KERNEL saxpy(float *out, const float *x, const float *y, float a, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    out[i] = a * x[i] + y[i];
}

// One small layer's bias and activation: a launch so short that latency dominates.
KERNEL activation(float *out, const float *x, const float *bias, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  float sum = x[i] + bias[i];
  out[i] = sum > 0 ? sum : 0.01f * sum;
}

// The textbook product, in tiles of 16 by 16.
KERNEL matmul(float *c, const float *a, const float *b, int columns, int depth) {
  constexpr int TILE = 16;
  __shared__ float left[TILE][TILE], right[TILE][TILE];
  int x = threadIdx.x, y = threadIdx.y;
  int row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
  float sum = 0;
  for (int start = 0; start < depth; start += TILE) {
    left[y][x] = a[row * depth + start + x];
    right[y][x] = b[(start + y) * columns + column];
    __syncthreads();
#pragma unroll
    for (int k = 0; k < TILE; k++)
      sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  c[row * columns + column] = sum;
}

// A tuned product: a block takes 128 by 128 results, and each thread keeps 8 by 8 in registers.
KERNEL __launch_bounds__(256)
    sgemm(float *c, const float *a, const float *b, int columns, int depth) {
  constexpr int BLOCK = 128, SLICE = 8, OWN = 8;
  __shared__ __attribute__((aligned(16))) float left[SLICE][BLOCK], right[SLICE][BLOCK];
  int x = threadIdx.x, y = threadIdx.y, thread = y * 16 + x;
  a += blockIdx.y * BLOCK * depth;
  b += blockIdx.x * BLOCK;
  c += blockIdx.y * BLOCK * columns + blockIdx.x * BLOCK;
  float sums[OWN][OWN] = {};
  for (int start = 0; start < depth; start += SLICE) {
#pragma unroll
    for (int i = 0; i < 4; i++) {
      int row = thread / 2, k = thread % 2 * 4 + i;
      left[k][row] = a[row * depth + start + k];
      int line = thread / BLOCK + 2 * i, column = thread % BLOCK;
      right[line][column] = b[(start + line) * columns + column];
    }
    __syncthreads();
#pragma unroll
    for (int k = 0; k < SLICE; k++)
#pragma unroll
      for (int i = 0; i < OWN; i++)
#pragma unroll
        for (int j = 0; j < OWN; j++)
          sums[i][j] += left[k][y * OWN + i] * right[k][j / 4 * 64 + x * 4 + j % 4];
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < OWN; i++)
#pragma unroll
    for (int j = 0; j < OWN; j++)
      c[(y * OWN + i) * columns + j / 4 * 64 + x * 4 + j % 4] = sums[i][j];
}

// A compressed sparse matrix times a vector, a row to a thread. Rows differ widely in length.
KERNEL spmv(float *out, const int *starts, const int *columns, const float *values, const float *x,
            int rows) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows)
    return;
  float sum = 0;
  for (int entry = starts[row], end = starts[row + 1]; entry < end; entry++)
    sum += values[entry] * x[columns[entry]];
  out[row] = sum;
}
