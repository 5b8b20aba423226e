// Keeps the linker from aborting on a GPU's module that has a profile.
//
// Under -fgpu-rdc the pass that notes the call graph's profile runs again in the linker, and adds its
// module flag a second time. A GPU has no use for that profile.

#include "../versions.h"
#include "faults.h"

using namespace llvm;

bool wouldBreakLink(StringRef Pass, const Module &M) {
  return mayHaveFault(19, NoRelease) && Pass == "CGProfilePass" && isForGpu(M);
}
