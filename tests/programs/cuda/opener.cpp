// Opens a library, runs its `main` and closes it, twice. It knows nothing of CUDA or the runtime.
#include "scenario.h"

int main(int argc, char **argv) {
  for (int round = 0; round < 2; ++round) {
    void *library = dlopen(argv[1], RTLD_NOW);
    CHECK(!library);
    CHECK(((int (*)(int, char **))dlsym(library, "main"))(argc - 1, argv + 1));
    CHECK(dlclose(library));
  }
}
