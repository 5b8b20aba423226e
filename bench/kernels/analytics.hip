// Summaries of data, and searches in it.
#include "gpu.h"

// One partial sum for each block of 256 threads.
KERNEL reduce(float *out, const float *x, int n) {
  __shared__ float partial[256];
  unsigned thread = threadIdx.x;
  float sum = 0;
  for (int i = blockIdx.x * blockDim.x + thread; i < n; i += gridDim.x * blockDim.x)
    sum += x[i];
  partial[thread] = sum;
  __syncthreads();
  for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
    if (thread < half)
      partial[thread] += partial[thread + half];
    __syncthreads();
  }
  if (thread == 0)
    out[blockIdx.x] = partial[0];
}

// Counts values from -2 to 2 in shared memory, then adds the block's bins to the result.
KERNEL histogram(unsigned *out, const float *x, int n) {
  constexpr unsigned BINS = 256;
  __shared__ unsigned bins[BINS];
  for (unsigned bin = threadIdx.x; bin < BINS; bin += blockDim.x)
    bins[bin] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    float value = x[i];
    if (value >= -2 && value < 2)
      atomicAdd(&bins[min(unsigned((value + 2) * (BINS / 4)), BINS - 1)], 1);
  }
  __syncthreads();
  for (unsigned bin = threadIdx.x; bin < BINS; bin += blockDim.x)
    if (bins[bin] != 0)
      atomicAdd(&out[bin], bins[bin]);
}

// The first box that holds each point, or the number of boxes: an early exit from a hot loop.
KERNEL first_hit(int *out, const float2 *points, const float4 *boxes, int box_count, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  float2 point = points[i];
  for (int index = 0; index < box_count; index++) {
    float4 box = boxes[index];
    if (point.x >= box.x && point.x < box.z && point.y >= box.y && point.y < box.w) {
      out[i] = index;
      return;
    }
  }
  out[i] = box_count;
}

// Sums the table's rows that each bag names: an assert in a hot loop.
KERNEL embedding(float *out, const float *table, const int *bags, int rows, int width, int bag_size,
                 int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  const int *bag = bags + i / width * bag_size;
  int feature = i % width;
  float sum = 0;
  for (int item = 0; item < bag_size; item++) {
    int row = bag[item];
    assert(row >= 0 && row < rows);
    sum += table[row * width + feature];
  }
  out[i] = sum;
}

// Averages the labels of each query's nearest samples. The query and the list of neighbours take
// all the registers that the launch bounds allow.
KERNEL TIGHT_BOUNDS neighbours(float *out, const float *queries, const float *samples,
                               const float *labels, int sample_count, int n) {
  constexpr int FEATURES = 16, NEAREST = TIGHT_REGISTERS / 6;
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  float query[FEATURES], distances[NEAREST];
  int nearest[NEAREST];
#pragma unroll
  for (int feature = 0; feature < FEATURES; feature++)
    query[feature] = queries[feature * n + i];
#pragma unroll
  for (int rank = 0; rank < NEAREST; rank++) {
    distances[rank] = 1e30f;
    nearest[rank] = 0;
  }
  for (int sample = 0; sample < sample_count; sample++) {
    float distance = 0;
#pragma unroll
    for (int feature = 0; feature < FEATURES; feature++) {
      float gap = query[feature] - samples[sample * FEATURES + feature];
      distance += gap * gap;
    }
    if (distance >= distances[NEAREST - 1])
      continue;
    int candidate = sample;
#pragma unroll
    for (int rank = 0; rank < NEAREST; rank++) {
      if (distance < distances[rank]) {
        float farther = distances[rank];
        int displaced = nearest[rank];
        distances[rank] = distance;
        nearest[rank] = candidate;
        distance = farther;
        candidate = displaced;
      }
    }
  }
  float sum = 0;
#pragma unroll
  for (int rank = 0; rank < NEAREST; rank++)
    sum += labels[nearest[rank]];
  out[i] = sum / NEAREST;
}
