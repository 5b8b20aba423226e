// Thread 37 of workgroup 2 is the first to miss the array. The test knows these lines' numbers.
#include <hip/hip_runtime.h>

__device__ void put(int *words, int index) {
  words[index] = index;
}

__global__ void fill(int *words) {
  put(words, blockIdx.x * blockDim.x + threadIdx.x + 27);
}

int main() {
  int *words;
  (void)hipMalloc(&words, 192 * sizeof(int));
  fill<<<3, 64>>>(words);
  return hipDeviceSynchronize();
}
