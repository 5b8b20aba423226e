#include "gpu.h"
#include <lib/kernels.h>
#include <lib/shapes.h>

int main() {
  LAUNCH(lib::three_ways<0>, 1, 5);
  LAUNCH(lib::three_ways<1>, 1, 7);
}
