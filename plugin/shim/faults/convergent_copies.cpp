// Keeps a profile from parting the lanes of a barrier or a cross-lane operation.
//
// Control height reduction, which runs only with a profile, copies convergent calls into a hot and a
// cold path (llvm/llvm-project#180882).

#include "../versions.h"
#include "faults.h"

#include "llvm/IR/InstIterator.h"
#include "llvm/IR/InstrTypes.h"

using namespace llvm;

bool wouldPartLanes(StringRef Pass, const Function &F) {
  auto IsConvergent = [](const Instruction &I) {
    const auto *Call = dyn_cast<CallBase>(&I);
    return Call && Call->isConvergent();
  };
  return mayHaveFault(19, 23) && Pass == "ControlHeightReductionPass" && isForGpu(*F.getParent()) &&
         any_of(instructions(F), IsConvergent);
}
