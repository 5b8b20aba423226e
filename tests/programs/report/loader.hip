// Loads a module and a library that no command line names, and unloads both. With an argument,
// the module comes from memory: a copy that is freed at once, or an array in this program.
#include "gpu.h"

#ifdef MODULE
extern "C" __global__ void fill(unsigned *out) {
  out[thread_index()] = 1; // module
}
#else
#include <dlfcn.h>
#include <string.h>

extern "C" int hipModuleLoadData(hipModule_t *module, const void *image);
extern "C" const char image[], image_end[];
#ifndef __HIP_DEVICE_COMPILE__
asm(".section .rodata; .balign 8; image: .incbin \"module.co\"; image_end: .previous");
#endif

static int load(hipModule_t *module, const char *how) {
  if (!how)
    return hipModuleLoad(module, "module.co");
  if (!strcmp(how, "array"))
    return hipModuleLoadData(module, image);
  size_t size = image_end - image;
  void *copy = memcpy(malloc(size), image, size);
  int status = hipModuleLoadData(module, copy);
  explicit_bzero(copy, size);
  free(copy);
  return status;
}

int main(int, char **argv) {
  void *library = dlopen("./libother.so", RTLD_NOW);
  ((void (*)())dlsym(library, "_Z12launch_otherv"))();
  dlclose(library);

  Results results(3 * 20);
  void *arguments[] = {&results.device};
  hipModule_t module;
  hipFunction_t fill;
  GPU_CHECK(load(&module, argv[1]));
  GPU_CHECK(hipModuleGetFunction(&fill, module, "fill"));
  GPU_CHECK(hipModuleLaunchKernel(fill, 3, 1, 1, 20, 1, 1, 0, nullptr, arguments, nullptr));
  results.print("fill");
  GPU_CHECK(hipModuleUnload(module));
}
#endif
