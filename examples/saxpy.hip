// y = a * x + y. The last block has more threads than there are elements left.

#include <vector>

#include "check.h"

__global__ void saxpy(int n, float a, const float *x, float *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) {
    return;
  }
  y[i] = a * x[i] + y[i];
}

int main() {
  const int n = 1000, block = 256;
  const size_t bytes = n * sizeof(float);
  std::vector<float> x(n), y(n, 1.0f);
  for (int i = 0; i < n; ++i) x[i] = i;

  float *device_x, *device_y;
  HIP_CHECK(hipMalloc(&device_x, bytes));
  HIP_CHECK(hipMalloc(&device_y, bytes));
  HIP_CHECK(hipMemcpy(device_x, x.data(), bytes, hipMemcpyHostToDevice));
  HIP_CHECK(hipMemcpy(device_y, y.data(), bytes, hipMemcpyHostToDevice));
  saxpy<<<(n + block - 1) / block, block>>>(n, 2.0f, device_x, device_y);
  HIP_CHECK(hipGetLastError());
  HIP_CHECK(hipMemcpy(y.data(), device_y, bytes, hipMemcpyDeviceToHost));
  HIP_CHECK(hipFree(device_x));
  HIP_CHECK(hipFree(device_y));

  int wrong = 0;
  for (int i = 0; i < n; ++i) wrong += y[i] != 2.0f * i + 1.0f;
  std::printf("saxpy: %d of %d elements are right\n", n - wrong, n);
  return wrong != 0;
}
