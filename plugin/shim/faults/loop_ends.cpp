// Keeps the AMDGPU back end from missing the end of a loop that holds another.
//
// It notes which lanes leave a loop just where the condition is computed. If that is in an inner loop,
// it misses the lanes that left that one early (llvm/llvm-project#118081).

#include "../pipeline/backend.h"
#include "../versions.h"
#include "faults.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"

using namespace llvm;

static bool testInOwnLoop(Function &F, Pass &) {
  DominatorTree Dominators(F);
  LoopInfo Loops(Dominators);
  bool Changed = false;
  for (BasicBlock &Block : F) {
    Instruction *Branch = conditionalBranch(Block);
    Loop *Around = Loops.getLoopFor(&Block);
    if (!Branch || !Around)
      continue;
    auto *Test = dyn_cast<Instruction>(Branch->getOperand(0));
    if (Test && Around->contains(Test) && Loops.getLoopFor(Test->getParent()) != Around) {
      Branch->setOperand(0, IRBuilder<>(Branch).CreateFreeze(Test));
      Changed = true;
    }
  }
  return Changed;
}

void workAroundLoopEnds(BackEnd &Passes) {
  if (mayHaveFault(19, 20))
    Passes.insertAfter("structurizecfg", "gpupgo: test for a loop's end in it", testInOwnLoop);
}
