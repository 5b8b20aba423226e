// The Mandelbrot set. Neighbouring threads leave the loop at different times.

#include <vector>

#include "check.h"

// No fused multiply-adds, so that the host rounds as the GPU does and can check every pixel.
#pragma clang fp contract(off)

constexpr int width = 100, height = 60, limit = 200;

__host__ __device__ int escape_time(int column, int row) {
  float re = column / 32.0f - 2.25f, im = row / 32.0f - 1.0f;
  float x = 0, y = 0;
  for (int step = 0; step < limit; ++step) {
    if (x * x + y * y > 4) {
      return step;
    }
    float next_x = x * x - y * y + re;
    y = 2 * x * y + im;
    x = next_x;
  }
  return limit;
}

__global__ void mandelbrot(int *image, bool invert) {
  int column = blockIdx.x * blockDim.x + threadIdx.x;
  int row = blockIdx.y * blockDim.y + threadIdx.y;
  if (column >= width || row >= height) {
    return;
  }
  int shade = escape_time(column, row);
  if (invert) {
    shade = limit - shade;
  }
  image[row * width + column] = shade;
}

int main() {
  const int pixels = width * height;
  const dim3 block(16, 16), grid((width + 15) / 16, (height + 15) / 16);
  std::vector<int> image(pixels);

  int *device_image;
  HIP_CHECK(hipMalloc(&device_image, pixels * sizeof(int)));
  mandelbrot<<<grid, block>>>(device_image, false);
  HIP_CHECK(hipGetLastError());
  HIP_CHECK(hipMemcpy(image.data(), device_image, pixels * sizeof(int), hipMemcpyDeviceToHost));
  HIP_CHECK(hipFree(device_image));

  int wrong = 0;
  for (int i = 0; i < pixels; ++i) wrong += image[i] != escape_time(i % width, i / width);
  std::printf("mandelbrot: %d of %d pixels are right\n", pixels - wrong, pixels);
  return wrong != 0;
}
