// Between `gpupgo-lower` and `gpupgo-promote`, lets the optimiser decide as it would with no counters.
//
// A call stops full unrolling, whatever its attributes. So a call of a declaration that has the
// attribute below travels as `llvm.annotation(value, cell, callee, number)`, which nothing drops and
// no cost model charges for. A count that alone keeps a branch from becoming a select moves above
// the branch, with the condition as its step. One that alone keeps a loop alive moves before the
// loop, with the trip count as its step.

#include "carriers.h"

#include "llvm/Analysis/CFG.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/LoopIterator.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Transforms/Scalar/SimplifyCFG.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;

namespace {

// As in src/helper.rs. Its value is "step" if the callee adds its integer.
constexpr StringLiteral Carried = "gpupgo-carried";

enum Slot { ValueSlot, CellSlot, CalleeSlot, NumberSlot };

// What the optimiser would speculate, at most: in an arm, and in the test of a second condition.
constexpr unsigned MostInArm = 12, MostInTest = 2;

// What the inliner charges for one.
constexpr int InlinedInstruction = 5;

// Each round frees one more level of nested branches.
constexpr unsigned MostRounds = 8;

Function *carriedCallee(Instruction &I) {
  auto *Call = dyn_cast<IntrinsicInst>(&I);
  if (!Call || Call->getIntrinsicID() != Intrinsic::annotation)
    return nullptr;
  auto *Callee = dyn_cast<Function>(Call->getArgOperand(CalleeSlot));
  return Callee && Callee->hasFnAttribute(Carried) ? Callee : nullptr;
}

bool isCount(Instruction &I) {
  Function *Callee = carriedCallee(I);
  return Callee && Callee->getFnAttribute(Carried).getValueAsString() == "step";
}

// Scalar evolution takes a carrier for its value, so an expansion may have come to use it.
void erase(Instruction &Carrier) {
  Carrier.replaceAllUsesWith(Carrier.getOperand(ValueSlot));
  Carrier.eraseFromParent();
}

bool eraseIfNothing(Instruction &I) {
  auto *Step = isCount(I) ? dyn_cast<Constant>(I.getOperand(ValueSlot)) : nullptr;
  if (!Step || !Step->isNullValue())
    return false;
  erase(I);
  return true;
}

void emitCarrier(IRBuilder<> &B, Value *Load, Value *Cell, Function *Callee, Value *Number,
                 int InlineCost = 0) {
  if (auto *Extension = dyn_cast<ZExtInst>(Load))
    Load = Extension->getOperand(0);
  auto *Carrier = cast<CallInst>(B.CreateIntrinsic(
      Intrinsic::annotation, {Load->getType(), Cell->getType()}, {Load, Cell, Callee, Number}));
  Carrier->setCannotMerge();
  Carrier->addFnAttr(Attribute::get(B.getContext(), "call-inline-cost", std::to_string(InlineCost)));
  if (Callee->isConvergent())
    Carrier->setConvergent();
}

// The slot of each parameter. A second pointer has none, and must be null.
SmallVector<std::optional<Slot>, 3> slotsOf(Function &Callee) {
  SmallVector<std::optional<Slot>, 3> Slots;
  for (Argument &Parameter : Callee.args())
    if (Parameter.getType()->isIntegerTy())
      Slots.push_back(is_contained(Slots, ValueSlot) ? NumberSlot : ValueSlot);
    else
      Slots.push_back(is_contained(Slots, CellSlot) ? std::nullopt : std::optional(CellSlot));
  return Slots;
}

bool load(CallInst &Call) {
  Function *Callee = Call.getCalledFunction();
  if (!Callee || !Callee->isDeclaration() || !Callee->hasFnAttribute(Carried))
    return false;
  IRBuilder<> B(&Call);
  Value *Loads[] = {B.getFalse(), Constant::getNullValue(Callee->getType()), Callee, B.getInt32(0)};
  for (auto [Place, Given] : zip(slotsOf(*Callee), Call.args()))
    if (Place)
      Loads[*Place] = Given;
    else if (!isa<ConstantPointerNull>(Given))
      return false;
  emitCarrier(B, Loads[ValueSlot], Loads[CellSlot], Callee, Loads[NumberSlot]);
  Call.eraseFromParent();
  return true;
}

// How many instructions the block has besides counts, if all of them may run in any case.
std::optional<unsigned> pureSize(BasicBlock &Block) {
  unsigned Size = 0;
  for (Instruction &I : drop_end(Block))
    if (!isCount(I) && (++Size > MostInArm || !isSafeToSpeculativelyExecute(&I)))
      return std::nullopt;
  return Size;
}

// Whether the arm would be no block of its own if it did not count.
bool wouldFold(BasicBlock &Arm, BasicBlock &Other, const LoopInfo &Loops) {
  std::optional<unsigned> Size = pureSize(Arm);
  if (!Size)
    return false;
  if (conditionalBranch(Arm))
    return *Size <= MostInTest && is_contained(successors(&Arm), &Other);
  BasicBlock *Join = Arm.getSingleSuccessor();
  if (!Join)
    return false;
  bool IsDiamond = Other.getSinglePredecessor() && Other.getSingleSuccessor() == Join && pureSize(Other);
  // A count on an edge to a loop's header is cheaper there: it follows from the trip count.
  return Join == &Other || IsDiamond || (*Size == 0 && !Loops.isLoopHeader(Join));
}

void computeBefore(Value *V, BasicBlock &Arm, Instruction &Place) {
  auto *I = dyn_cast<Instruction>(V);
  if (!I || I->getParent() != &Arm)
    return;
  for (Value *Operand : I->operands())
    computeBefore(Operand, Arm, Place);
  I->dropUBImplyingAttrsAndMetadata();
  I->moveBefore(*Place.getParent(), Place.getIterator());
}

bool hoistCounts(BasicBlock &Arm, const LoopInfo &Loops) {
  BasicBlock *Head = Arm.getSinglePredecessor();
  Instruction *Branch = Head ? conditionalBranch(*Head) : nullptr;
  // Counting a loop's exit before its branch would put the addition in the loop.
  if (!Branch || Head == &Arm || Loops.getLoopFor(Head) != Loops.getLoopFor(&Arm))
    return false;
  bool IfTrue = Branch->getSuccessor(0) == &Arm;
  if (!wouldFold(Arm, *Branch->getSuccessor(IfTrue), Loops))
    return false;
  SmallVector<Instruction *> Counts(make_pointer_range(make_filter_range(Arm, isCount)));
  auto HasFixedCell = [](Instruction *Count) { return isa<Constant>(Count->getOperand(CellSlot)); };
  if (Counts.empty() || !all_of(Counts, HasFixedCell))
    return false;
  IRBuilder<> B(Branch);
  Value *Taken = IfTrue ? Branch->getOperand(0) : B.CreateNot(Branch->getOperand(0));
  SmallDenseMap<Value *, Value *> Steps;
  for (Instruction *Count : Counts) {
    Value *Old = Count->getOperand(ValueSlot), *&Step = Steps[Old];
    computeBefore(Old, Arm, *Branch);
    auto *Fixed = dyn_cast<ConstantInt>(Old);
    if (!Step)
      Step = Fixed && Fixed->isOne()
                 ? Taken
                 : B.CreateSelect(Taken, Old, Constant::getNullValue(Old->getType()));
    emitCarrier(B, Step, Count->getOperand(CellSlot), carriedCallee(*Count), B.getInt32(0));
    erase(*Count);
  }
  return true;
}

// The counts of a loop that does nothing else, and whose results have a closed form.
SmallVector<Instruction *> countsOfIdle(Loop &L, FunctionAnalysisManager &AM) {
  Function &F = *L.getHeader()->getParent();
  SmallVector<Instruction *> Counts, Results;
  if (!L.isInnermost() || !L.getLoopLatch() || !L.getExitingBlock())
    return {};
  for (BasicBlock *Block : L.blocks())
    for (Instruction &I : *Block)
      if (isCount(I) && L.hasLoopInvariantOperands(&I) &&
          AM.getResult<DominatorTreeAnalysis>(F).dominates(Block, L.getLoopLatch()))
        Counts.push_back(&I);
      else if (I.mayHaveSideEffects())
        return {};
      else if (any_of(I.users(), [&](User *U) { return !L.contains(cast<Instruction>(U)); }))
        Results.push_back(&I);
  auto HasClosedForm = [&](Instruction *Result) {
    auto &Evolution = AM.getResult<ScalarEvolutionAnalysis>(F);
    return Evolution.isSCEVable(Result->getType()) &&
           Evolution.isLoopInvariant(Evolution.getSCEVAtScope(Result, L.getParentLoop()), &L);
  };
  if (Counts.empty() || !all_of(Results, HasClosedForm))
    return {};
  // A cycle with several entries is no inner loop, and still repeats its counts within an iteration.
  LoopInfo &Loops = AM.getResult<LoopAnalysis>(F);
  LoopBlocksRPO Order(&L);
  Order.perform(&Loops);
  return containsIrreducibleCFG<const BasicBlock *>(Order, Loops) ? SmallVector<Instruction *>() : Counts;
}

bool countBeforeLoop(Loop &L, FunctionAnalysisManager &AM) {
  SmallVector<Instruction *> Counts = countsOfIdle(L, AM);
  if (Counts.empty())
    return false;
  Function &F = *L.getHeader()->getParent();
  auto &Evolution = AM.getResult<ScalarEvolutionAnalysis>(F);
  auto &Dominators = AM.getResult<DominatorTreeAnalysis>(F);
  const SCEV *Taken = Evolution.getBackedgeTakenCount(&L);
  SCEVExpander Expander = makeExpander(Evolution);
  if (isa<SCEVCouldNotCompute>(Taken) || !Taken->getType()->isIntegerTy() ||
      Taken->getType()->getIntegerBitWidth() > 64 || !Expander.isSafeToExpand(Taken) ||
      !Dominators.dominates(L.getExitingBlock(), L.getLoopLatch()))
    return false;
  if (!L.getLoopPreheader() &&
      !InsertPreheaderForLoop(&L, &Dominators, &AM.getResult<LoopAnalysis>(F), nullptr, false))
    return false;
  Instruction *Place = L.getLoopPreheader()->getTerminator();
  IRBuilder<> B(Place);
  Value *Backedges = B.CreateZExt(Expander.expandCodeFor(Taken, Taken->getType(), Place), B.getInt64Ty());
  for (Instruction *Count : Counts) {
    // What comes before the exit also runs on the last iteration.
    bool OnLast = Dominators.dominates(Count->getParent(), L.getExitingBlock());
    Value *Runs = OnLast ? B.CreateAdd(Backedges, B.getInt64(1)) : Backedges;
    Value *Step = B.CreateZExt(Count->getOperand(ValueSlot), B.getInt64Ty());
    emitCarrier(B, Step == B.getInt64(1) ? Runs : B.CreateMul(Runs, Step), Count->getOperand(CellSlot),
                carriedCallee(*Count), B.getInt32(0));
    erase(*Count);
  }
  return true;
}

// The instructions that the function would have with no counts.
SmallPtrSet<Instruction *, 32> neededWithoutCounts(Function &F) {
  DenseMap<const Value *, SmallVector<Instruction *>> Writers;
  SmallVector<Instruction *> Work;
  for (Instruction &I : instructions(F)) {
    const Value *Written = isa<StoreInst>(I)      ? getUnderlyingObject(I.getOperand(1))
                           : isa<MemIntrinsic>(I) ? getUnderlyingObject(I.getOperand(0))
                                                  : nullptr;
    if (isa_and_nonnull<AllocaInst>(Written))
      Writers[Written].push_back(&I);
    else if (I.isTerminator() || (I.mayHaveSideEffects() && !carriedCallee(I) && !I.isLifetimeStartOrEnd()))
      Work.push_back(&I);
  }
  SmallPtrSet<Instruction *, 32> Needed;
  while (!Work.empty())
    if (Instruction *I = Work.pop_back_val(); Needed.insert(I).second) {
      append_range(Work, Writers.lookup(I));
      for (Value *Operand : I->operands())
        if (auto *Source = dyn_cast<Instruction>(Operand))
          Work.push_back(Source);
    }
  return Needed;
}

// Takes what is computed only to be counted off the function's cost to the inliner. A count of
// nothing at its entry bears the discount.
void discount(Function &F, const TargetTransformInfo &Costs) {
  auto Counts = make_filter_range(instructions(F), isCount);
  if (Counts.empty())
    return;
  auto Needed = neededWithoutCounts(F);
  int Extra = count_if(instructions(F), [&](Instruction &I) {
    return !Needed.contains(&I) && !isa<PHINode, AllocaInst>(I) &&
           Costs.getInstructionCost(&I, TargetTransformInfo::TCK_SizeAndLatency) != 0;
  });
  if (Extra == 0)
    return;
  Instruction &Model = *Counts.begin();
  IRBuilder<> B(&F.getEntryBlock(), F.getEntryBlock().getFirstInsertionPt());
  emitCarrier(B, B.getFalse(), Constant::getNullValue(Model.getOperand(CellSlot)->getType()),
              carriedCallee(Model), B.getInt32(0), -Extra * InlinedInstruction);
}

} // namespace

PreservedAnalyses CarryCounts::run(Function &F, FunctionAnalysisManager &AM) {
  if (!tripleOf(*F.getParent()).isAMDGPU() && !tripleOf(*F.getParent()).isNVPTX())
    return PreservedAnalyses::all();
  bool Changed = false;
  for (Instruction &I : make_early_inc_range(instructions(F)))
    if (auto *Call = dyn_cast<CallInst>(&I))
      Changed |= eraseIfNothing(I) || load(*Call);
  if (none_of(instructions(F), isCount) && !Changed)
    return PreservedAnalyses::all();
  AM.invalidate(F, PreservedAnalyses::allInSet<CFGAnalyses>());
  for (unsigned Round = 0; Round < MostRounds; ++Round) {
    const LoopInfo &Loops = AM.getResult<LoopAnalysis>(F);
    bool Hoisted = false;
    for (BasicBlock &Block : reverse(F))
      Hoisted |= hoistCounts(Block, Loops);
    if (!Hoisted)
      break;
    AM.invalidate(F, PreservedAnalyses::allInSet<CFGAnalyses>());
    SimplifyCFGPass().run(F, AM);
    AM.invalidate(F, PreservedAnalyses::none());
    Changed = true;
  }
  for (Loop *L : AM.getResult<LoopAnalysis>(F).getLoopsInPreorder())
    Changed |= countBeforeLoop(*L, AM);
  discount(F, AM.getResult<TargetIRAnalysis>(F));
  return Changed ? PreservedAnalyses::none() : PreservedAnalyses::allInSet<CFGAnalyses>();
}

bool unloadCarriers(Module &M) {
  SmallVector<Function *> Carriers;
  for (Function &F : M)
    if (F.getIntrinsicID() == Intrinsic::annotation)
      Carriers.push_back(&F);
  bool Changed = false;
  for (Function *Carrier : Carriers)
    for (User *U : make_early_inc_range(Carrier->users())) {
      auto *Call = dyn_cast<CallInst>(U);
      Function *Callee = Call ? carriedCallee(*Call) : nullptr;
      Changed |= Callee != nullptr;
      if (!Callee || eraseIfNothing(*Call))
        continue;
      IRBuilder<> B(Call);
      SmallVector<Value *, 3> Arguments;
      for (auto [Place, Parameter] : zip(slotsOf(*Callee), Callee->args()))
        Arguments.push_back(Place ? B.CreateZExt(Call->getArgOperand(*Place), Parameter.getType())
                                  : Constant::getNullValue(Parameter.getType()));
      B.CreateCall(Callee, Arguments);
      erase(*Call);
    }
  return Changed;
}
