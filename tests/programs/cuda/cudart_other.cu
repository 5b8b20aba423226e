// The second file of cudart.cu, with a copy of the kernel.
#include "scenario.h"
#include "tally.h"

void launch_in_other_file(unsigned threads) {
  tally<0><<<1, threads>>>(Manner::Quick);
  CHECK(cudaGetLastError());
  expect(threads);
}
