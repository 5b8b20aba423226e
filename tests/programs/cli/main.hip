#include "twice.h"

void launch_other();

__global__ void every_fourth(unsigned *out) {
  unsigned i = thread_index();
  if (i % 4 == 0) {
    out[i] = twice(i); // fourth
  }
#ifdef CHANGED
  if (i == 77) out[i] = 7;
#endif
  if (i > 1000) {
    out[0] = 1; // never
  }
}

int main(int argc, char **) {
  // With an argument, the kernels are loaded and none is launched.
  if (argc > 1) {
    Results unused(1);
    return 0;
  }
  LAUNCH(every_fourth, 2, 50);
  launch_other();
}
