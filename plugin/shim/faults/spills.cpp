// Keeps the AMDGPU back end from losing spilled scalar registers, of which counters make more.
//
// They are spilled to the lanes of a vector register, which is declared undefined at a place that
// dominates its uses. If that place is in a loop, a lane mask that is gathered over the loop's iterations
// is lost on each (llvm/llvm-project#186348). This moves the declaration to before the loop.

#include "../pipeline/backend.h"
#include "faults.h"

// 19 has no such declaration, and may lack these headers.
#if LLVM_VERSION_MAJOR >= 20

#include "llvm/CodeGen/LiveIntervals.h"
#include "llvm/CodeGen/MachineDominators.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/MachineLoopInfo.h"

using namespace llvm;

namespace {

struct HoistSpillLanes : MachineFunctionPass {
  static char ID;
  bool IsNeeded = false;

  HoistSpillLanes() : MachineFunctionPass(ID) {}

  StringRef getPassName() const override { return "gpupgo: keep spilled lanes across iterations"; }

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  bool doInitialization(Module &M) override {
    IsNeeded = countsOrHasProfile(M);
    return false;
  }

  bool runOnMachineFunction(MachineFunction &F) override {
    if (!IsNeeded)
      return false;
    SmallVector<MachineInstr *> Declarations;
    for (MachineBasicBlock &Block : F)
      for (MachineInstr &I : Block)
        // The target's first flag is all that marks them.
        if (I.isImplicitDef() && (I.getAsmPrinterFlags() & MachineInstr::TAsmComments))
          Declarations.push_back(&I);
    if (Declarations.empty())
      return false;

    MachineDominatorTree Dominators(F);
    MachineLoopInfo Loops(Dominators);
    for (MachineInstr *I : Declarations) {
      MachineBasicBlock *Block = I->getParent();
      while (MachineLoop *Around = Loops.getLoopFor(Block))
        Block = Dominators.getNode(Around->getOutermostLoop()->getHeader())->getIDom()->getBlock();
      if (Block != I->getParent())
        moveToEnd(*I, *Block);
    }
    return true;
  }

  void moveToEnd(MachineInstr &I, MachineBasicBlock &Block) {
    auto *Wrapper = getAnalysisIfAvailable<LiveIntervalsWrapperPass>();
    auto *Numbering = getAnalysisIfAvailable<SlotIndexesWrapperPass>();
    if (Numbering)
      Numbering->getSI().removeMachineInstrFromMaps(I);
    Block.splice(Block.getFirstTerminator(), I.getParent(), I.getIterator());
    if (Numbering)
      Numbering->getSI().insertMachineInstrInMaps(I);
    if (Wrapper) {
      Wrapper->getLIS().removeInterval(I.getOperand(0).getReg());
      Wrapper->getLIS().createAndComputeVirtRegInterval(I.getOperand(0).getReg());
    }
  }
};

char HoistSpillLanes::ID;

} // namespace

void workAroundSpills(BackEnd &Passes) {
  if (mayHaveFault(20, 23))
    Passes.insertAfter("si-lower-sgpr-spills", new HoistSpillLanes);
}

#else
void workAroundSpills(BackEnd &) {}
#endif
