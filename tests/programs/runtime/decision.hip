// A decision of three conditions. Of the 100 threads, none has `b` true while `a` is false.
#include "gpu.h"

__global__ void decide(unsigned *out, unsigned third) {
  unsigned index = thread_index();
  bool a = index < 70, b = index < 10, c = index == third;
  if ((a && b) || c) out[index] = 1;
}

extern "C" void __llvm_profile_reset_counters();

int main(int count, char **arguments) {
  for (int i = 1; i < count; ++i) {
    if (*arguments[i] == 'r') __llvm_profile_reset_counters();
    else LAUNCH(decide, 2, 50, atoi(arguments[i]));
  }
}
