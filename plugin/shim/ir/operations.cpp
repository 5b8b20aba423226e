// What an instruction does, and where it was written. src/llvm/operations.rs says what each function does.

#include "../versions.h"

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Operator.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;

// Text that LLVM owns.
struct GpuPgoText {
  const char *Bytes = "";
  size_t Length = 0;
  void operator=(StringRef Text) { Bytes = Text.empty() ? "" : Text.data(), Length = Text.size(); }
};

struct GpuPgoOperation {
  GpuPgoText Name;
  uint64_t Constant;
  uint32_t Bits, Elements, Variables;
  bool HasConstant, IsFloat, IsApproximate, MayContract, HasEffects, IsReducible;
};

struct GpuPgoFrame {
  GpuPgoText Directory, File;
  uint32_t Line, Column;
  const DILocation *Caller;
};

namespace {

// These are the atomics that AMDGPU's back end can do once for a wave.
bool isReducible(const Instruction &I) {
  using Op = AtomicRMWInst;
  const auto *Atomic = dyn_cast<AtomicRMWInst>(&I);
  if (!Atomic || I.getFunction()->hasOptNone() || !tripleOf(*I.getModule()).isAMDGPU())
    return false;
  constexpr unsigned Global = 1, Shared = 3;
  return is_contained({Global, Shared}, Atomic->getPointerAddressSpace()) && !I.getType()->isVectorTy() &&
         I.getType()->getScalarSizeInBits() >= 32 &&
         is_contained({Op::Add, Op::Sub, Op::And, Op::Or, Op::Xor, Op::Max, Op::Min, Op::UMax, Op::UMin, Op::FAdd,
                       Op::FSub, Op::FMax, Op::FMin},
                      Atomic->getOperation());
}

} // namespace

extern "C" {

void gpupgo_read_operation(Instruction *I, GpuPgoOperation *Out) {
  *Out = {};
  Out->Name = I->isTerminator() && I->getNumSuccessors() && !isa<SwitchInst>(I) ? "br" : I->getOpcodeName();
  auto *Call = dyn_cast<CallBase>(I);
  if (Call && Call->getIntrinsicID())
    Out->Name = Intrinsic::getBaseName(Call->getIntrinsicID());
  else if (Call && Call->isInlineAsm())
    Out->Name = "asm";
  if (isa<ExtractElementInst, InsertElementInst>(I) && !isa<Constant>(I->getOperand(I->getNumOperands() - 1)))
    Out->Name = "indexedelement";
  Out->HasEffects = I->mayHaveSideEffects();
  Out->IsReducible = isReducible(*I);
  SmallVector<Value *, 4> Operands(Call ? Call->args() : I->operands());
  // The size of what is moved says more of a load than that of its address.
  Type *First = Operands.empty() || isa<LoadInst>(I) ? I->getType() : Operands[0]->getType();
  Out->Elements = 1;
  for (Type *Ty : {I->getType(), First}) {
    if (!Ty->isSized())
      continue;
    uint32_t Bits = I->getModule()->getDataLayout().getTypeSizeInBits(Ty->getScalarType());
    Out->Bits = std::max(Out->Bits, Bits);
    Out->IsFloat |= Ty->isFPOrFPVectorTy();
    // A target's own intrinsic, such as a matrix product, is one instruction.
    bool IsOwn = Call && !(Call->getIntrinsicID() && !Call->getCalledFunction()->isTargetIntrinsic());
    if (auto *Vector = dyn_cast<FixedVectorType>(Ty); Vector && !IsOwn)
      Out->Elements = Vector->getNumElements();
  }
  for (Value *Operand : drop_begin(Operands, Operands.empty() ? 0 : 1))
    Out->Variables += !isa<Constant, BasicBlock>(Operand);
  if (auto *Switch = dyn_cast<SwitchInst>(I))
    Out->Variables = 2 * Log2_32_Ceil(Switch->getNumCases() + 1);
  Value *Second = isa<MemIntrinsic>(I) ? Operands[2] : Operands.size() > 1 ? Operands[1] : nullptr;
  if (auto *Fixed = dyn_cast_or_null<ConstantInt>(Second))
    Out->HasConstant = true, Out->Constant = Fixed->getLimitedValue();
  if (auto *Math = dyn_cast<FPMathOperator>(I)) {
    Out->IsApproximate = Math->hasApproxFunc() || Math->getFPAccuracy() > 0;
    Out->MayContract = Math->hasAllowContract();
  }
}

bool gpupgo_read_comparison(Value *Condition, GpuPgoText *Predicate, double *Limit) {
  auto *Test = dyn_cast<CmpInst>(Condition);
  if (!Test)
    return false;
  *Predicate = CmpInst::getPredicateName(Test->getPredicate());
  if (auto *Integer = dyn_cast<ConstantInt>(Test->getOperand(1)))
    return *Limit = Integer->getValue().roundToDouble(!Test->isUnsigned()), true;
  auto *Real = dyn_cast<ConstantFP>(Test->getOperand(1));
  if (!Real || !(Real->getType()->isFloatTy() || Real->getType()->isDoubleTy()))
    return false;
  return *Limit = Real->getValueAPF().convertToDouble(), true;
}

int gpupgo_arm_where(Value *Step, Instruction *Branch) {
  if (auto *Extension = dyn_cast<ZExtInst>(Step))
    Step = Extension->getOperand(0);
  Value *Condition = Branch->getOperand(0);
  if (!conditionalBranch(*Branch->getParent()) || Step->getType() != Condition->getType())
    return -1;
  auto *Test = dyn_cast<FCmpInst>(Condition), *Other = dyn_cast<FCmpInst>(Step);
  if (Test && Other && Test->getInversePredicate() == Other->getPredicate() && equal(Test->operand_values(), Other->operand_values()))
    return 1;
  if (PatternMatch::match(Condition, PatternMatch::m_Not(PatternMatch::m_Specific(Step))))
    return 1;
  const DataLayout &Layout = Branch->getModule()->getDataLayout();
  std::optional<bool> IfTrue = isImpliedCondition(Condition, Step, Layout, true);
  std::optional<bool> IfFalse = isImpliedCondition(Condition, Step, Layout, false);
  return IfTrue && IfFalse && *IfTrue != *IfFalse ? int(*IfFalse) : -1;
}

const DILocation *gpupgo_location(Value *At) {
  if (auto *I = dyn_cast<Instruction>(At))
    return I->getDebugLoc().get();
  DISubprogram *Scope = cast<Function>(At)->getSubprogram();
  return Scope ? DILocation::get(At->getContext(), Scope->getLine(), 0, Scope) : nullptr;
}

void gpupgo_read_location(const DILocation *Location, GpuPgoFrame *Out) {
  Out->Directory = Location->getDirectory();
  Out->File = Location->getFilename();
  Out->Line = Location->getLine();
  Out->Column = Location->getColumn();
  Out->Caller = Location->getInlinedAt();
}

bool gpupgo_is_written_loop(Instruction *Latch) {
  MDNode *Loop = Latch->getMetadata(LLVMContext::MD_loop);
  return Loop && any_of(Loop->operands(), [](Metadata *Part) { return isa_and_nonnull<DILocation>(Part); });
}
}
