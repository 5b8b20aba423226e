// Keeps the AMDGPU back end from crashing on an internal function that nothing calls, as our helpers
// are at -O0 once they are inlined.

#include "faults.h"

using namespace llvm;

void eraseDeadFunctions(Module &M, ModuleAnalysisManager &AM) {
  if (!mayHaveFault(19, 20))
    return;
  AM.invalidate(M, PreservedAnalyses::none());
  for (Function &F : make_early_inc_range(M))
    if (F.hasLocalLinkage() && F.use_empty())
      F.eraseFromParent();
}
