// Compiles kernels with hiprtc, launches each on 64 threads, and prints what they stored.
// Its arguments are options for the compiler. It declares what it calls, as HIP's headers may lack
// hiprtc.h.
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

extern "C" {
int hiprtcCreateProgram(void **, const char *, const char *, int, const char **, const char **);
int hiprtcAddNameExpression(void *, const char *);
int hiprtcCompileProgram(void *, int, const char **);
int hiprtcGetLoweredName(void *, const char *, const char **);
int hiprtcGetProgramLogSize(void *, size_t *);
int hiprtcGetProgramLog(void *, char *);
int hiprtcGetCodeSize(void *, size_t *);
int hiprtcGetCode(void *, char *);
int hipMalloc(void **, size_t);
int hipMemset(void *, int, size_t);
int hipMemcpyDtoH(void *, void *, size_t);
int hipModuleLoadData(void **, const void *);
int hipModuleGetFunction(void **, void *, const char *);
int hipModuleLaunchKernel(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                          unsigned, void *, void **, void **);
int hipModuleUnload(void *);
}

#define CHECK(call) ((call) ? (printf("%s failed\n", #call), exit(1)) : (void)0)

const char *HEADER = R"(__device__ inline int twice(int x) {
  return 2 * x; // twice
}
)";

const char *FIRST = R"(#include "lib/twice.h"
template <int N> __global__ void first(int *out) {
  if (threadIdx.x < N)
    out[threadIdx.x] = twice(N); // first
}
)";

const char *SECOND = R"(#include <lib/twice.h>
__global__ void second(int *out) {
  for (int i = 0; i < threadIdx.x % 4; i++)
    out[threadIdx.x] = twice(i); // second
}
)";

const char *NAMESAKE = R"(__global__ void third(int *out) {
  out[threadIdx.x] = sqrtf(threadIdx.x * 3.f); // third
}
)";

void run(const char *source, const char *name, const char *kernel, int count, const char **options) {
  const char *header_name = "lib/twice.h", *symbol;
  void *program, *module, *function, *out, *arguments[] = {&out};
  size_t size;
  // So HIP compiles kernels of its own first.
  CHECK(hipMalloc(&out, 64 * sizeof(int)) || hipMemset(out, 0, 64 * sizeof(int)));
  CHECK(hiprtcCreateProgram(&program, source, name, 1, &HEADER, &header_name));
  CHECK(hiprtcAddNameExpression(program, kernel));
  int failed = hiprtcCompileProgram(program, count, options);
  CHECK(hiprtcGetProgramLogSize(program, &size));
  std::string log(size + 1, 0);
  if (size) hiprtcGetProgramLog(program, log.data());
  fputs(log.c_str(), stdout);
  CHECK(failed);

  CHECK(hiprtcGetLoweredName(program, kernel, &symbol));
  CHECK(hiprtcGetCodeSize(program, &size));
  std::vector<char> code(size);
  CHECK(hiprtcGetCode(program, code.data()));
  CHECK(hipModuleLoadData(&module, code.data()));
  CHECK(hipModuleGetFunction(&function, module, symbol));
  CHECK(hipModuleLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, nullptr, arguments, nullptr));
  int stored[4];
  CHECK(hipMemcpyDtoH(stored, out, sizeof stored));
  printf("%d\n", stored[3]);
  CHECK(hipModuleUnload(module));
}

int main(int count, const char **words) {
  run(FIRST, "first.hip", "first<5>", count - 1, words + 1);
  run(FIRST, "first.hip", "first<7>", count - 1, words + 1);
  run(SECOND, "my kernel.cu", "second", count - 1, words + 1);
  run(NAMESAKE, "my kernel.cu", "third", count - 1, words + 1);
}
