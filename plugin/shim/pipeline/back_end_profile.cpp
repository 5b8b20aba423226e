// Leaves a GPU's back end only that part of a profile which it gains from.

#include "backend.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/ProfDataUtils.h"

#include <numeric>

using namespace llvm;

// The share of a branch's weight below which waves seldom take that arm, or 0 without --use.
extern "C" double gpupgo_rare_share(Function *);

// A function of fewer instructions hardly spills, and its loops are laid out better with weights.
constexpr unsigned SmallestThatSpills = 256;

static bool hasRareCode(Function &F, double RareShare) {
  DominatorTree Dominators(F);
  LoopInfo Loops(Dominators);
  for (BasicBlock &Block : F) {
    SmallVector<uint32_t> Weights;
    if (!extractBranchWeights(*Block.getTerminator(), Weights))
      continue;
    double Total = std::accumulate(Weights.begin(), Weights.end(), 0.0);
    Loop *Around = Loops.getLoopFor(&Block);
    // A loop's exit and a block where arms meet run however rare the edge to them is.
    for (auto [Arm, Weight] : zip(successors(&Block), Weights))
      if (Weight < RareShare * Total && Arm->getUniquePredecessor() &&
          (!Around || Around->contains(Arm)) && !isa<UnreachableInst>(Arm->getTerminator()))
        return true;
  }
  return false;
}

bool trimProfile(Function &F, Pass &) {
  double RareShare = gpupgo_rare_share(&F);
  if (!RareShare || !F.hasProfileData())
    return false;
  // An entry count has blocks laid out for a CPU's instruction cache, at the price of more jumps.
  F.setMetadata(LLVMContext::MD_prof, nullptr);
  // With nowhere rare to move spills to, other weights only have registers allocated differently,
  // and as often worse as better.
  if (F.getInstructionCount() >= SmallestThatSpills && !hasRareCode(F, RareShare))
    for (BasicBlock &Block : F)
      Block.getTerminator()->setMetadata(LLVMContext::MD_prof, nullptr);
  return true;
}
