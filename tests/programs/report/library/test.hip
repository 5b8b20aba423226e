#include "gpu.h"
#include <lib/kernels.h>
#include <lib/shapes.h>

static_assert(lib::checked_by_the_test() == 8);

int main() {
  lib::used_by_the_host(1);
  LAUNCH(lib::three_ways<0>, 1, 5);
  LAUNCH(lib::three_ways<1>, 1, 7);
}
