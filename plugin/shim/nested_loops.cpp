// Keeps LLVM 19's AMDGPU back end from miscompiling nested loops, whose shape counters change.
//
// It notes which lanes leave a loop just where the condition is computed. If that is in an inner
// loop, it misses the lanes that left that one early (llvm/llvm-project#118081). This gives the outer
// loop a copy of the condition, once the control flow has its final form.

#include "backend.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"

using namespace llvm;

namespace {

struct TestInOwnLoop : FunctionPass {
  static char ID;
  bool IsNeeded = false;

  TestInOwnLoop() : FunctionPass(ID) {}

  StringRef getPassName() const override { return "gpupgo: test for a loop's end in that loop"; }

  bool doInitialization(Module &M) override {
    IsNeeded = needsGuards(M);
    return false;
  }

  bool runOnFunction(Function &F) override {
    if (!IsNeeded)
      return false;
    DominatorTree Dominators(F);
    LoopInfo Loops(Dominators);
    bool Changed = false;
    for (BasicBlock &Block : F) {
      auto *Branch = dyn_cast<BranchInst>(Block.getTerminator());
      Loop *Around = Loops.getLoopFor(&Block);
      if (!Branch || !Branch->isConditional() || !Around)
        continue;
      auto *Test = dyn_cast<Instruction>(Branch->getCondition());
      if (Test && Around->contains(Test) && Loops.getLoopFor(Test->getParent()) != Around) {
        Branch->setCondition(IRBuilder<>(Branch).CreateFreeze(Test));
        Changed = true;
      }
    }
    return Changed;
  }
};

char TestInOwnLoop::ID;

} // namespace

Pass *createTestInOwnLoop() { return new TestInOwnLoop; }
