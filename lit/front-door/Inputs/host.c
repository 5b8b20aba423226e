// Stands in for a compiler whose LLVM is MAJOR.MINOR, or, without those, that hides its C API.
#include <dlfcn.h>
#include <stdio.h>

#ifdef MAJOR
void LLVMGetVersion(unsigned *major, unsigned *minor, unsigned *patch) {
  *major = MAJOR, *minor = MINOR, *patch = 0;
}
#endif

struct info {
  unsigned api_version;
  void *rest[4];
};

int main(int count, char **arguments) {
  struct info (*entry)(void) = dlsym(dlopen(arguments[1], RTLD_NOW), "llvmGetPassPluginInfo");
  printf("API version %u\n", entry().api_version);
}
