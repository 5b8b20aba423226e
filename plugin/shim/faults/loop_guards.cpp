// Keeps LLVM from miscompiling some shapes of loop, which counters and profiles can bring about.

#include "../pipeline/backend.h"
#include "../versions.h"

#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/Analysis/CFG.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;

// LLVM 19 notes which lanes leave a loop just where the condition is computed. If that is in an inner
// loop, it misses the lanes that left that one early (llvm/llvm-project#118081).
bool testInOwnLoop(Function &F) {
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

// Where LLVM joins the entries or exits of loops, it leaves values undefined on the ways that do not
// need them. Under 19 and 20, lanes that do need them then get garbage, from the structurizer or a
// later pass that has not been singled out.
bool defineOnAllWays(Function &F) {
  bool Changed = false;
  for (BasicBlock &Block : F)
    for (PHINode &Phi : Block.phis())
      for (Use &Incoming : Phi.incoming_values())
        if (isa<UndefValue>(Incoming) && (DefinesAllTypes || Phi.getType()->isIntegerTy(1))) {
          Incoming.set(Constant::getNullValue(Phi.getType()));
          Changed = true;
        }
  return Changed;
}

bool isIrreducible(Function &F) {
  DominatorTree Dominators(F);
  LoopInfo Loops(Dominators);
  ReversePostOrderTraversal<const Function *> Order(&F);
  return containsIrreducibleCFG<const BasicBlock *>(Order, Loops);
}

// From 20 on, where a branch leads to two entries of a cycle and FixIrreducible moves one of the
// edges, it moves the values of both. With no critical edge there is no such branch.
bool partEdgesIntoCycles(Function &F) { return isIrreducible(F) && SplitAllCriticalEdges(F); }
