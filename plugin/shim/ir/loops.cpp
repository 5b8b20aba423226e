// A function's loops and their trip counts. src/llvm/loops.rs says what each function does.

#include "../versions.h"

#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/LoopSimplify.h"
#include "llvm/Transforms/Utils/ScalarEvolutionExpander.h"

using namespace llvm;

struct Loops {
  TargetLibraryInfoImpl LibraryImpl;
  TargetLibraryInfo Library;
  AssumptionCache Assumptions;
  DominatorTree Dominators;
  LoopInfo Info;
  ScalarEvolution Evolution;
  SmallVector<Loop *, 4> Preorder;

  explicit Loops(Function &F)
      : LibraryImpl(tripleOf(*F.getParent())), Library(LibraryImpl), Assumptions(F),
        Dominators(F), Info(Dominators), Evolution(F, Library, Assumptions, Dominators, Info) {
    for (Loop *L : SmallVector<Loop *>(Info.begin(), Info.end()))
      simplifyLoop(L, &Dominators, &Info, nullptr, &Assumptions, nullptr, false);
    Preorder = Info.getLoopsInPreorder();
  }
};

// A GPU divides in software, and a recurrence would give an outer loop one more variable.
static bool isCostly(const SCEV *Count) {
  constexpr unsigned MostOperations = 24;
  return Count->getExpressionSize() > MostOperations || SCEVExprContains(Count, [](const SCEV *S) {
           if (const auto *Recurrence = dyn_cast<SCEVAddRecExpr>(S))
             return !Recurrence->isAffine();
           const auto *Division = dyn_cast<SCEVUDivExpr>(S);
           return Division && !isa<SCEVConstant>(Division->getRHS());
         });
}

// For a grid-stride loop, whose stride might be 0. If one variable's value alone ends the loop, a
// loop that ends never sees a value twice, nor the one that ends it. One that does not end has no
// counts to keep.
static uint64_t mostBackedgesIfItEnds(ScalarEvolution &Evolution, Loop *L) {
  BasicBlock *Latch = L->getLoopLatch();
  ICmpInst *Test = L->getLatchCmpInst();
  if (!Test || L->getExitingBlock() != Latch || !Test->getOperand(0)->getType()->isIntegerTy(32))
    return UINT64_MAX;
  bool StaysIfTrue = Latch->getTerminator()->getSuccessor(0) == L->getHeader();
  CmpInst::Predicate Stays = StaysIfTrue ? Test->getPredicate() : Test->getInversePredicate();
  const auto *Next = dyn_cast<SCEVAddRecExpr>(Evolution.getSCEV(Test->getOperand(0)));
  const SCEV *Limit = Evolution.getSCEV(Test->getOperand(1));
  if (!Next || Next->getLoop() != L || !Next->isAffine() || !Evolution.isLoopInvariant(Limit, L))
    return UINT64_MAX;
  const SCEV *First = Evolution.getMinusSCEV(Next->getStart(), Next->getStepRecurrence(Evolution));
  return Evolution.isLoopEntryGuardedByCond(L, Stays, First, Limit) ? UINT32_MAX - 1 : UINT64_MAX;
}

// For a loop that counts down, whose test has become unsigned while its guard is still signed.
static uint64_t mostBackedgesUnderGuards(ScalarEvolution &Evolution, Loop *L) {
  const SCEV *Most = Evolution.getSymbolicMaxBackedgeTakenCount(L);
  if (isa<SCEVCouldNotCompute>(Most))
    return UINT64_MAX;
  return Evolution.getUnsignedRangeMax(Evolution.applyLoopGuards(Most, L)).getLimitedValue();
}

extern "C" {

Loops *gpupgo_loops_new(Function *F) { return new Loops(*F); }

void gpupgo_loops_delete(Loops *All) { delete All; }

Loop *const *gpupgo_loops_preorder(Loops *All, size_t *Count) {
  *Count = All->Preorder.size();
  return All->Preorder.data();
}

Loop *gpupgo_loop_around(Loops *All, BasicBlock *Block) { return All->Info.getLoopFor(Block); }

BasicBlock *gpupgo_common_dominator(Loops *All, BasicBlock *A, BasicBlock *B) {
  return All->Dominators.findNearestCommonDominator(A, B);
}

Loop *gpupgo_loop_parent(Loop *L) { return L->getParentLoop(); }

BasicBlock *gpupgo_loop_header(Loop *L) { return L->getHeader(); }

BasicBlock *gpupgo_loop_preheader(Loop *L) { return L->getLoopPreheader(); }

uint64_t gpupgo_loop_most_backedges(Loops *All, Loop *L) {
  const auto *Most = dyn_cast<SCEVConstant>(All->Evolution.getConstantMaxBackedgeTakenCount(L));
  return std::min({Most ? Most->getAPInt().getLimitedValue() : UINT64_MAX,
                   mostBackedgesUnderGuards(All->Evolution, L),
                   mostBackedgesIfItEnds(All->Evolution, L)});
}

bool gpupgo_loop_is_counted(Loops *All, Loop *L, BasicBlock *Exiting, ConstantInt **Backedges) {
  const SCEV *Count = All->Evolution.getExitCount(L, Exiting);
  if (isa<SCEVCouldNotCompute>(Count) || !Count->getType()->isIntegerTy() ||
      Count->getType()->getIntegerBitWidth() > 64 || isCostly(Count))
    return false;
  const auto *Constant = dyn_cast<SCEVConstant>(Count);
  *Backedges = Constant ? Constant->getValue() : nullptr;
  SCEVExpander Expander = makeExpander(All->Evolution);
  return Expander.isSafeToExpandAt(Count, L->getLoopPreheader()->getTerminator());
}

Value *gpupgo_loop_backedges(Loops *All, Loop *L, BasicBlock *Exiting) {
  const SCEV *Count = All->Evolution.getExitCount(L, Exiting);
  SCEVExpander Expander = makeExpander(All->Evolution);
  return Expander.expandCodeFor(Count, Count->getType(), L->getLoopPreheader()->getTerminator());
}
}
