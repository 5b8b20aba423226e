// Keeps the AMDGPU back end from miscompiling nested branches, which counters make common.
//
// StructurizeCFG hoists a free instruction that feeds a phi out of an else block. Where more than
// two paths meet at that phi, some then get a wrong value (llvm/llvm-project#183792). Earlier passes
// of the back end sink such instructions, so only a pass just before it can tell which they are.

#include "../pipeline/backend.h"
#include "faults.h"

#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/IRBuilder.h"

using namespace llvm;

// A freeze is free too, but is not hoisted above its operand.
static bool keepInPlace(Function &F, Pass &Self) {
  const TargetTransformInfo &Costs = Self.getAnalysis<TargetTransformInfoWrapperPass>().getTTI(F);
  bool Changed = false;
  for (BasicBlock &Block : F) {
    BasicBlock *Next = Block.getSingleSuccessor();
    if (!Next)
      continue;
    for (PHINode &Phi : Next->phis()) {
      auto *Free = dyn_cast<Instruction>(Phi.getIncomingValueForBlock(&Block));
      if (!Free || Free->getParent() != &Block || isa<PHINode>(Free) ||
          Costs.getInstructionCost(Free, TargetTransformInfo::TCK_Latency) != 0)
        continue;
      Phi.setIncomingValueForBlock(&Block, IRBuilder<>(Block.getTerminator()).CreateFreeze(Free));
      Changed = true;
    }
  }
  return Changed;
}

void workAroundHoisting(BackEnd &Passes) {
  if (mayHaveFault(22, 23))
    Passes.insertAfter("unify-loop-exits", "gpupgo: keep free instructions in place", keepInPlace,
                       &TargetTransformInfoWrapperPass::ID);
}
