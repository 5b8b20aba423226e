// Three kernels that transpose a square matrix. Each mends what `--memory` finds in the one before.

#include <vector>

#include "check.h"

constexpr int tile_size = 32;

__global__ void direct(const float *in, float *out, int n) {
  int x = blockIdx.x * tile_size + threadIdx.x, y = blockIdx.y * tile_size + threadIdx.y;
  for (int row = 0; row < tile_size; row += 8)
    out[x * n + y + row] = in[(y + row) * n + x];
}

template <int padding> __global__ void tiled(const float *in, float *out, int n) {
  __shared__ float tile[tile_size][tile_size + padding];
  int left = blockIdx.x * tile_size, top = blockIdx.y * tile_size;
  int x = threadIdx.x, y = threadIdx.y;
  for (int row = 0; row < tile_size; row += 8)
    tile[y + row][x] = in[(top + y + row) * n + left + x];
  __syncthreads();
  for (int row = 0; row < tile_size; row += 8)
    out[(left + y + row) * n + top + x] = tile[x][y + row];
}

int main(int argc, char **argv) {
  const int n = tile_size * (argc > 1 ? std::atoi(argv[1]) : 4);
  const size_t bytes = size_t(n) * n * sizeof(float);
  std::vector<float> in(n * n), out(n * n);
  for (int i = 0; i < n * n; ++i) in[i] = i;

  float *device_in, *device_out;
  HIP_CHECK(hipMalloc(&device_in, bytes));
  HIP_CHECK(hipMalloc(&device_out, bytes));
  HIP_CHECK(hipMemcpy(device_in, in.data(), bytes, hipMemcpyHostToDevice));
  int wrong = 0;
  for (auto kernel : {direct, tiled<0>, tiled<1>}) {
    HIP_CHECK(hipMemset(device_out, 0, bytes));
    kernel<<<dim3(n / tile_size, n / tile_size), dim3(tile_size, 8)>>>(device_in, device_out, n);
    HIP_CHECK(hipGetLastError());
    HIP_CHECK(hipMemcpy(out.data(), device_out, bytes, hipMemcpyDeviceToHost));
    for (int i = 0; i < n * n; ++i) wrong += out[i] != in[i % n * n + i / n];
  }
  HIP_CHECK(hipFree(device_in));
  HIP_CHECK(hipFree(device_out));

  std::printf("transpose: %d elements are wrong\n", wrong);
  return wrong != 0;
}
