// Keeps LLVM from growing the loops that a GPU's profile would tempt it to.

#include "profile_use.h"
#include "../ir/peeling.h"
#include "../versions.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;

namespace {

// Instructions.
constexpr size_t SmallestScalarLoop = 500;

// Up to so many iterations, LLVM would peel them all off.
constexpr unsigned LongestShortLoop = 7;

// LLVM also inlines before it reads a profile, and may take a callee that a plain build unrolls and leaves.
bool isLarge(const Loop &L) {
  size_t Size = 0;
  for (BasicBlock *Block : L.blocks())
    Size += Block->size();
  return L.isInnermost() && Size >= SmallestScalarLoop;
}

// In a peeled iteration the index is a constant, which spares a search of the array's registers.
bool indexesPrivateArray(const Loop &L) {
  auto Indexes = [&](const Instruction &I) {
    if (isa<ExtractElementInst, InsertElementInst>(I))
      return !L.isLoopInvariant(I.getOperand(I.getNumOperands() - 1));
    const Value *Pointer = getLoadStorePointerOperand(&I);
    return Pointer && !L.isLoopInvariant(Pointer) && isa<AllocaInst>(getUnderlyingObject(Pointer));
  };
  return any_of(L.blocks(), [&](const BasicBlock *Block) { return any_of(*Block, Indexes); });
}

// Peeled iterations would only add code and tests.
bool wasShort(Loop &L, ScalarEvolution &Evolution) {
  auto Iterations = getLoopEstimatedTripCount(&L);
  return Iterations && *Iterations <= LongestShortLoop && !Evolution.getSmallConstantTripCount(&L);
}

// Only with a profile would LLVM unroll such a loop, and `ptxas` would then unroll it once more.
bool hasCostlyTripCount(Loop &L, ScalarEvolution &Evolution, const TargetTransformInfo &Costs) {
  const SCEV *Repeats = L.getLoopLatch() ? Evolution.getExitCount(&L, L.getLoopLatch()) : nullptr;
  if (!Repeats || isa<SCEVCouldNotCompute>(Repeats) || hasUnrollTransformation(&L) != TM_Unspecified)
    return false;
  const SCEV *Count = Evolution.getAddExpr(Repeats, Evolution.getOne(Repeats->getType()));
  return makeExpander(Evolution).isHighCostExpansion(Count, &L, SCEVCheapExpansionBudget, &Costs,
                                                     L.getHeader()->getTerminator());
}

} // namespace

// AMDGPU's packed arithmetic would tempt the vectoriser to double a large body's registers.
void keepScalar(Loop &L) {
  if (tripleOf(*L.getHeader()->getModule()).isAMDGPU())
    addStringMetadataToLoop(&L, "llvm.loop.isvectorized", 1);
}

void restrainLoops(Function &F, FunctionAnalysisManager &Analyses) {
  if (F.isDeclaration() || !F.hasProfileData())
    return;
  auto &Evolution = Analyses.getResult<ScalarEvolutionAnalysis>(F);
  for (Loop *L : Analyses.getResult<LoopAnalysis>(F).getLoopsInPreorder()) {
    if (isLarge(*L))
      keepScalar(*L);
    if (wasShort(*L, Evolution) && !indexesPrivateArray(*L))
      forbidPeeling(*L);
    if (tripleOf(*F.getParent()).isNVPTX() &&
        hasCostlyTripCount(*L, Evolution, Analyses.getResult<TargetIRAnalysis>(F)))
      addStringMetadataToLoop(L, "llvm.loop.unroll.runtime.disable", 1);
  }
}
