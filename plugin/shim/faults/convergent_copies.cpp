// Keeps a profile from parting a wave's lanes.
//
// Control height reduction, which runs only with a profile, copies code into a hot and a cold path. A
// wave with one lane on the cold path runs both. Up to 22 it even copies barriers and cross-lane
// operations (llvm/llvm-project#180882).

#include "../versions.h"
#include "faults.h"

using namespace llvm;

bool wouldPartLanes(StringRef Pass, const Function &F) {
  return Pass == "ControlHeightReductionPass" && isForGpu(*F.getParent());
}
