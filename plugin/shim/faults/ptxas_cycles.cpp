// Keeps cycles with several entries from ptxas, under every LLVM.
//
// ptxas 13.0 may keep a cycle's variable in one register for the whole warp, although its threads
// enter at different blocks and run apart. The counters' branches can leave such a cycle where the
// optimiser would have left none.

#include "../versions.h"
#include "faults.h"

#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/FixIrreducible.h"
#include "llvm/Transforms/Utils/LowerSwitch.h"

using namespace llvm;

void giveCyclesOneEntry(Module &M, ModuleAnalysisManager &AM) {
  if (!tripleOf(M).isNVPTX())
    return;
  auto &FAM = AM.getResult<FunctionAnalysisManagerModuleProxy>(M).getManager();
  for (Function &F : M) {
    if (F.isDeclaration() || !isIrreducible(F))
      continue;
    LowerSwitchPass().run(F, FAM);
    // For the fault of cycle_entries.cpp.
    SplitAllCriticalEdges(F);
    FAM.invalidate(F, PreservedAnalyses::none());
    FAM.invalidate(F, FixIrreduciblePass().run(F, FAM));
  }
}
