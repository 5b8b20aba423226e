// Prints what `dlsym` answers, which the runtime must not change for anything but the driver.
#include <dlfcn.h>
#include <stdio.h>

void show(const char *label, void *handle, const char *name) {
  Dl_info place;
  void *address = dlsym(handle, name);
  const char *error = dlerror();
  bool found = address && dladdr(address, &place);
  printf("%s: %s, %s\n", label, found ? place.dli_fname : "nowhere", error ? error : "no error");
}

int main() {
  void *math = dlopen("libm.so.6", RTLD_NOW);
  show("by handle", math, "cos");
  show("by default", RTLD_DEFAULT, "puts");
  show("the next", RTLD_NEXT, "puts");
  show("the driver's, elsewhere", math, "cuModuleLoad");
  show("the driver's, by default", RTLD_DEFAULT, "cuInit");
  show("a prefix", math, "cu");
  show("nothing", math, "");
  // The message names who asked, so it shows whether the C library saw our address or another.
  show("no next", RTLD_NEXT, "no_such_function");
  printf("the driver is loaded: %d\n", dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD) != nullptr);
}
