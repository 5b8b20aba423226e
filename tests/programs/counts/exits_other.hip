// For exits.hip under -fgpu-rdc: its callers cannot see that this ends the wave.
#include "gpu.h"

__device__ void leave_elsewhere(bool done) {
  if (done) {
    GPU_END_THREAD(); // runs 3 * 3 * 40
  }
}
