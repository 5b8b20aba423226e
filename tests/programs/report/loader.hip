// Loads a module and a library that no command line names, and unloads both.
#include "gpu.h"

#ifdef MODULE
extern "C" __global__ void fill(unsigned *out) {
  out[thread_index()] = 1; // module
}
#else
#include <dlfcn.h>

int main() {
  void *library = dlopen("./libother.so", RTLD_NOW);
  ((void (*)())dlsym(library, "_Z12launch_otherv"))();
  dlclose(library);

  Results results(3 * 20);
  void *arguments[] = {&results.device};
  hipModule_t module;
  hipFunction_t fill;
  GPU_CHECK(hipModuleLoad(&module, "module.co"));
  GPU_CHECK(hipModuleGetFunction(&fill, module, "fill"));
  GPU_CHECK(hipModuleLaunchKernel(fill, 3, 1, 1, 20, 1, 1, 0, nullptr, arguments, nullptr));
  results.print("fill");
  GPU_CHECK(hipModuleUnload(module));
}
#endif
