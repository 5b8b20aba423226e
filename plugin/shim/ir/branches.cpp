// What the C API does not tell about branches. src/llvm/branches.rs says what each function does.

#include "../pipeline/analyses.h"
#include "peeling.h"
#include "uniformity.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Instructions.h"

using namespace llvm;

extern "C" {

ConstantInt *gpupgo_case_value(SwitchInst *Switch, unsigned Case) {
  return (Switch->case_begin() + Case)->getCaseValue();
}

void gpupgo_forbid_peeling(Function *F) {
  DominatorTree Dominators(*F);
  LoopInfo Info(Dominators);
  for (Loop *L : Info.getLoopsInPreorder())
    forbidPeeling(*L);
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
