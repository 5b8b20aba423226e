// What the C API does not tell about branches. src/llvm/branches.rs says what each function does.

#include "../pipeline/analyses.h"
#include "uniformity.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Instructions.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;

extern "C" {

ConstantInt *gpupgo_case_value(SwitchInst *Switch, unsigned Case) {
  return (Switch->case_begin() + Case)->getCaseValue();
}

// The loops pass for having been peeled as often as LLVM ever would.
void gpupgo_forbid_peeling(Function *F) {
  constexpr unsigned Often = 1 << 16;
  DominatorTree Dominators(*F);
  LoopInfo Info(Dominators);
  for (Loop *L : Info.getLoopsInPreorder())
    addStringMetadataToLoop(L, "llvm.loop.peeled.count", Often);
}

void gpupgo_find_uniform(Function *F, Instruction *const *Users, size_t Count, bool *Uniform) {
  FunctionAnalysisManager *Analyses = CurrentAnalyses;
  if (!Analyses)
    return;
  Analyses->invalidate(*F, PreservedAnalyses::none());
  Uniformity Lanes(*F, *Analyses);
  for (size_t I = 0; I < Count; ++I)
    Uniform[I] = Users[I]->getNumOperands() && Lanes.holdsAtUse(Users[I]->getOperandUse(0));
  Analyses->invalidate(*F, PreservedAnalyses::none());
}
}
