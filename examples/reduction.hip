// Sums an array: a grid-stride loop, a tree in shared memory, and one atomic for each block.

#include <numeric>
#include <vector>

#include "check.h"

constexpr int block = 256;

__global__ void sum(int n, const int *values, int *total) {
  __shared__ int partial[block];
  int own = 0;
  for (int i = blockIdx.x * block + threadIdx.x; i < n; i += gridDim.x * block) {
    own += values[i];
  }
  partial[threadIdx.x] = own;
  __syncthreads();

  for (unsigned half = block / 2; half > 0; half /= 2) {
    if (threadIdx.x < half) {
      partial[threadIdx.x] += partial[threadIdx.x + half];
    }
    __syncthreads();
  }
  if (threadIdx.x == 0) {
    atomicAdd(total, partial[0]);
  }
}

int main() {
  const int n = 10000, blocks = 8;
  std::vector<int> values(n);
  std::iota(values.begin(), values.end(), 1);

  int *device_values, *device_total, total;
  HIP_CHECK(hipMalloc(&device_values, n * sizeof(int)));
  HIP_CHECK(hipMalloc(&device_total, sizeof(int)));
  HIP_CHECK(hipMemcpy(device_values, values.data(), n * sizeof(int), hipMemcpyHostToDevice));
  HIP_CHECK(hipMemset(device_total, 0, sizeof(int)));
  sum<<<blocks, block>>>(n, device_values, device_total);
  HIP_CHECK(hipGetLastError());
  HIP_CHECK(hipMemcpy(&total, device_total, sizeof(int), hipMemcpyDeviceToHost));
  HIP_CHECK(hipFree(device_values));
  HIP_CHECK(hipFree(device_total));

  const int expected = n * (n + 1) / 2;
  std::printf("reduction: the sum is %d, and should be %d\n", total, expected);
  return total != expected;
}
