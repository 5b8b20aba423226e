// A small machine whose programs mostly use one operation. The argument seeds the program.

#include <vector>

#include "check.h"

__host__ __device__ inline unsigned execute(const unsigned char *program, int length, unsigned x) {
  unsigned saved = 1;
  for (int step = 0; step < length; ++step) {
    switch (program[step]) {
    case 0: x = ~x; break;
    case 1: x ^= x >> 7; break;
    case 2: saved = x; break;
    case 3: x += saved; break;
    case 4: x = x * 5 + 1; break;
    case 5: x = x < saved ? x : saved; break;
    case 6: x /= saved | 1; break;
    case 7: x = x << 3 | x >> 29; break;
    default: x -= step;
    }
  }
  return x;
}

extern "C" __global__ void bytecode(const unsigned char *program, int length, unsigned *out) {
  out[threadIdx.x] = execute(program, length, threadIdx.x);
}

int main(int count, char **arguments) {
  const int length = 2000, threads = 256;
  std::srand(count > 1 ? std::atoi(arguments[1]) : 1);
  std::vector<unsigned char> program(length);
  for (unsigned char &operation : program) operation = std::rand() % 10 ? 4 : std::rand() % 9;

  unsigned char *device_program;
  unsigned *device_out;
  std::vector<unsigned> out(threads);
  HIP_CHECK(hipMalloc(&device_program, length));
  HIP_CHECK(hipMalloc(&device_out, threads * sizeof(unsigned)));
  HIP_CHECK(hipMemcpy(device_program, program.data(), length, hipMemcpyHostToDevice));
  bytecode<<<1, threads>>>(device_program, length, device_out);
  HIP_CHECK(hipGetLastError());
  HIP_CHECK(hipMemcpy(out.data(), device_out, threads * sizeof(unsigned), hipMemcpyDeviceToHost));
  HIP_CHECK(hipFree(device_program));
  HIP_CHECK(hipFree(device_out));

  int wrong = 0;
  for (int i = 0; i < threads; ++i) wrong += out[i] != execute(program.data(), length, i);
  std::printf("bytecode: %d of %d results are right\n", threads - wrong, threads);
  return wrong != 0;
}
