// Strip-mines a loop, at no cost to an iteration. src/llvm/shim.rs says what each function does.
//
//   do { body; i += 1 } while (i != n)
// becomes
//   for (;;) { stop = i + min(n - i, iterations); do { body; i += 1 } while (i != stop);
//              if (i == n) break; between }

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace {

// The latch's test: the loop goes on while `Tested` has not reached `Limit`.
struct Test {
  ICmpInst *Compare;
  CmpInst::Predicate Stays;
  Value *Tested, *Limit;
  PHINode *Variable;
  int64_t Step;
};

// The constant by which each iteration moves the variable, or 0.
int64_t stepOf(PHINode &Variable, BasicBlock *Latch) {
  constexpr unsigned MostBits = 32;
  Value *Next = Variable.getIncomingValueForBlock(Latch);
  const DataLayout &Layout = Latch->getModule()->getDataLayout();
  Type *Ty = Variable.getType();
  APInt Step;
  if (auto *Offset = dyn_cast<GEPOperator>(Next)) {
    Step = APInt(Layout.getIndexTypeSizeInBits(Ty), 0);
    if (Layout.isNonIntegralPointerType(Ty) || Offset->getPointerOperand() != &Variable ||
        !Offset->accumulateConstantOffset(Layout, Step))
      return 0;
  } else if (auto *Sum = dyn_cast<AddOperator>(Next);
             Sum && Sum->getOperand(0) == &Variable && isa<ConstantInt>(Sum->getOperand(1))) {
    Step = cast<ConstantInt>(Sum->getOperand(1))->getValue();
  }
  bool Fits = Step.getBitWidth() >= MostBits && Step.getBitWidth() <= 64;
  return Fits && Step.isSignedIntN(MostBits) ? Step.getSExtValue() : 0;
}

// With a longer step a variable can pass its limit. That lane's strip would end early, and it would
// then run other iterations than its neighbours, which cross-lane code can tell.
bool talksAcrossLanes(Loop &L) {
  return any_of(L.blocks(), [](BasicBlock *Block) {
    return any_of(*Block, [](Instruction &I) {
      auto *Call = dyn_cast<CallBase>(&I);
      return Call && Call->isConvergent();
    });
  });
}

std::optional<Test> findTest(Loop &L) {
  BasicBlock *Latch = L.getLoopLatch();
  ICmpInst *Compare = L.getLatchCmpInst();
  if (!Compare || !L.getLoopPreheader() || !L.isLoopExiting(Latch) ||
      !Compare->getOperand(0)->getType()->isIntOrPtrTy())
    return std::nullopt;
  bool StaysIfTrue = Latch->getTerminator()->getSuccessor(0) == L.getHeader();
  CmpInst::Predicate Stays = StaysIfTrue ? Compare->getPredicate() : Compare->getInversePredicate();
  Value *Tested = Compare->getOperand(0), *Limit = Compare->getOperand(1);
  if (L.isLoopInvariant(Tested)) {
    std::swap(Tested, Limit);
    Stays = CmpInst::getSwappedPredicate(Stays);
  }
  for (PHINode &Variable : L.getHeader()->phis()) {
    if (Tested != &Variable && Tested != Variable.getIncomingValueForBlock(Latch))
      continue;
    int64_t Step = stepOf(Variable, Latch);
    bool Approaches =
        Stays == CmpInst::ICMP_NE || (Step > 0 ? ICmpInst::isLT(Stays) : ICmpInst::isGT(Stays));
    if (Step && Approaches && L.isLoopInvariant(Limit) &&
        (std::abs(Step) == 1 || !talksAcrossLanes(L)))
      return Test{Compare, Stays, Tested, Limit, &Variable, Step};
  }
  return std::nullopt;
}

// What is tested on the strip's last iteration. No earlier iteration of the strip would have left the loop.
Value *computeStop(IRBuilder<> &Build, const Test &T, Value *Start, uint32_t Iterations) {
  Type *Ty = Start->getType();
  Type *Number = Ty->isPointerTy() ? T.Compare->getModule()->getDataLayout().getIndexType(Ty) : Ty;
  auto Constant = [&](int64_t N) { return ConstantInt::getSigned(Number, N); };
  auto Advance = [&](Value *From, Value *By) {
    return Ty->isPointerTy() ? Build.CreatePtrAdd(From, By) : Build.CreateAdd(From, By);
  };
  Value *First = T.Tested == T.Variable ? Start : Advance(Start, Constant(T.Step));
  Value *Low = Build.CreateBitOrPointerCast(T.Step > 0 ? First : T.Limit, Number);
  Value *High = Build.CreateBitOrPointerCast(T.Step > 0 ? T.Limit : First, Number);
  Value *Gap = Build.CreateSub(Build.CreateSub(High, Low), Constant(1));
  Value *Left = Build.CreateAdd(Build.CreateUDiv(Gap, Constant(std::abs(T.Step))), Constant(1));
  Value *More = Build.CreateBinaryIntrinsic(Intrinsic::umin, Left, Constant(Iterations - 1));
  More = Build.CreateSelect(Build.CreateICmp(T.Stays, First, T.Limit), More, Constant(0));
  Value *Stop = Advance(First, Build.CreateMul(More, Constant(T.Step)));
  // Seeing how it is made, the optimiser would rebase the loop's variables on each strip, which
  // takes registers. With a longer step it needs to see that, to count the iterations.
  return std::abs(T.Step) == 1 ? Build.CreateFreeze(Stop) : Stop;
}

} // namespace

extern "C" {

bool gpupgo_loop_can_be_strip_mined(Loop *L) { return findTest(*L).has_value(); }

Instruction *gpupgo_loop_strip_mine(Loop *L, uint32_t Iterations) {
  Test T = *findTest(*L);
  BasicBlock *Header = L->getHeader(), *Latch = L->getLoopLatch();
  BasicBlock *Preheader = L->getLoopPreheader();
  Instruction *Back = Latch->getTerminator();
  unsigned Leaving = Back->getSuccessor(0) == Header;
  BasicBlock *Exit = Back->getSuccessor(Leaving);
  auto NewBlock = [&](const char *Name, BasicBlock *Before) {
    return BasicBlock::Create(Header->getContext(), Name, Header->getParent(), Before);
  };
  BasicBlock *Strip = NewBlock("gpupgo.strip", Header), *Check = NewBlock("gpupgo.check", Exit);
  BasicBlock *Between = NewBlock("gpupgo.between", Exit);

  IRBuilder<> Build(Strip);
  Build.SetCurrentDebugLocation(Back->getDebugLoc());
  Header->replacePhiUsesWith(Preheader, Strip);
  for (PHINode &Inner : Header->phis()) {
    PHINode *Outer = Build.CreatePHI(Inner.getType(), 2);
    Outer->addIncoming(Inner.getIncomingValueForBlock(Strip), Preheader);
    Outer->addIncoming(Inner.getIncomingValueForBlock(Latch), Between);
    Inner.setIncomingValueForBlock(Strip, Outer);
  }
  Value *Stop = computeStop(Build, T, T.Variable->getIncomingValueForBlock(Strip), Iterations);
  Build.CreateBr(Header);
  Preheader->getTerminator()->replaceSuccessorWith(Header, Strip);

  Build.SetInsertPoint(Back);
  Back->setOperand(0, Build.CreateICmp(Leaving ? CmpInst::ICMP_NE : CmpInst::ICMP_EQ, T.Tested, Stop));
  Back->setSuccessor(Leaving, Check);
  Build.SetInsertPoint(Check);
  Build.CreateCondBr(Build.CreateICmp(T.Stays, T.Tested, T.Limit), Between, Exit);
  Exit->replacePhiUsesWith(Latch, Check);
  Build.SetInsertPoint(Between);
  return Build.CreateBr(Strip);
}
}
