// Keeps the AMDGPU back end from losing a value on the way into a cycle with several entries.
//
// Where a branch leads to two entries of a cycle and FixIrreducible moves one of the edges, it moves
// the values of both. With no critical edge there is no such branch.

#include "../pipeline/backend.h"
#include "faults.h"

#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/Analysis/CFG.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;

bool isIrreducible(Function &F) {
  DominatorTree Dominators(F);
  LoopInfo Loops(Dominators);
  ReversePostOrderTraversal<const Function *> Order(&F);
  return containsIrreducibleCFG<const BasicBlock *>(Order, Loops);
}

static bool partEdgesIntoCycles(Function &F, Pass &) {
  return isIrreducible(F) && SplitAllCriticalEdges(F);
}

void workAroundCycleEntries(BackEnd &Passes) {
  if (mayHaveFault(20, NoRelease))
    Passes.insertAfter("amdgpu-unify-divergent-exit-nodes", "gpupgo: part the edges into cycles",
                       partEdgesIntoCycles);
}
