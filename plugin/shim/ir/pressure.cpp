// How many registers a function's values need at once.

#include "../pipeline/analyses.h"
#include "../versions.h"

#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"

using namespace llvm;

namespace {

// The value whose register the back end will use for this one: an offset folds into an access.
Instruction *holderOf(Value *V) {
  while (auto *I = dyn_cast<Instruction>(V)) {
    auto *Address = dyn_cast<GetElementPtrInst>(I);
    if (!isa<AddrSpaceCastInst, BitCastInst, FreezeInst>(I) && !(Address && Address->hasAllConstantIndices()))
      return isa<AllocaInst>(I) ? nullptr : I;
    V = I->getOperand(0);
  }
  return nullptr;
}

using Values = SmallPtrSet<Instruction *, 16>;

struct Liveness {
  DenseMap<Instruction *, unsigned> Words;
  DenseMap<BasicBlock *, Values> AtEnd;

  Liveness(Function &F, const UniformityInfo *Lanes) {
    const DataLayout &Layout = F.getParent()->getDataLayout();
    for (Instruction &I : instructions(F))
      if (I.getType()->isSized() && !I.getType()->isIntegerTy(1) && holderOf(&I) == &I &&
          !(Lanes && isSharedAtDefinition(*Lanes, &I)))
        Words[&I] = divideCeil(Layout.getTypeSizeInBits(I.getType()).getKnownMinValue(), 32);
    for (Instruction &I : instructions(F))
      for (Use &U : I.operands()) {
        Instruction *Holder = holderOf(U);
        if (!Words.contains(Holder))
          continue;
        if (auto *Phi = dyn_cast<PHINode>(&I))
          keepUntilEnd(Holder, {Phi->getIncomingBlock(U)});
        else if (Holder->getParent() != I.getParent())
          keepUntilEnd(Holder, SmallVector<BasicBlock *>(predecessors(I.getParent())));
      }
  }

  void keepUntilEnd(Instruction *Holder, SmallVector<BasicBlock *> Blocks) {
    while (!Blocks.empty())
      if (BasicBlock *Block = Blocks.pop_back_val();
          AtEnd[Block].insert(Holder).second && Block != Holder->getParent())
        append_range(Blocks, predecessors(Block));
  }

  unsigned mostIn(BasicBlock &Block) {
    Values &Live = AtEnd[&Block];
    unsigned Now = 0;
    for (Instruction *Holder : Live)
      Now += Words[Holder];
    unsigned Most = Now;
    for (Instruction &I : reverse(Block)) {
      if (isa<PHINode>(I))
        break;
      if (Live.erase(&I))
        Now -= Words[&I];
      for (Value *Operand : I.operands())
        if (Instruction *Holder = holderOf(Operand); Words.contains(Holder) && Live.insert(Holder).second)
          Now += Words[Holder];
      Most = std::max(Most, Now);
    }
    return Most;
  }
};

} // namespace

extern "C" unsigned gpupgo_live_words(Function *F, bool DivergentOnly) {
  FunctionAnalysisManager *Analyses = DivergentOnly ? CurrentAnalyses : nullptr;
  const UniformityInfo *Lanes = nullptr;
  if (Analyses) {
    Analyses->invalidate(*F, PreservedAnalyses::none());
    if (Analyses->getResult<TargetIRAnalysis>(*F).hasBranchDivergence(F))
      Lanes = &Analyses->getResult<UniformityInfoAnalysis>(*F);
  }
  Liveness Live(*F, Lanes);
  unsigned Most = 0;
  for (BasicBlock &Block : *F)
    Most = std::max(Most, Live.mostIn(Block));
  if (Analyses)
    Analyses->invalidate(*F, PreservedAnalyses::none());
  return Most;
}
