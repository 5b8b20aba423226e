// NVPTX takes the result of every call and of every flat load to differ between lanes, even `blockIdx`,
// a `min` or a field of a kernel's argument. So while the analysis runs, each of those has a stand-in
// that merely depends on the same operands.

#include "uniformity.h"
#include "../versions.h"

#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;

namespace {

bool readsLaunch(const IntrinsicInst &Call) {
  StringRef Name = Call.getCalledFunction()->getName();
  return Name.consume_front("llvm.nvvm.read.ptx.sreg.") &&
         is_contained({"ctaid", "nctaid", "ntid", "warpsize"}, Name.split('.').first);
}

bool readsArgument(const LoadInst &Load) {
  const auto *Parameter = dyn_cast<Argument>(getUnderlyingObject(Load.getPointerOperand(), 0));
  return Parameter && Parameter->getParent()->getCallingConv() == CallingConv::PTX_Kernel &&
         Parameter->hasByValAttr() && Parameter->onlyReadsMemory();
}

bool followsFromOperands(const Instruction &I) {
  auto IsScalar = [](const Value *V) { return V->getType()->isIntOrPtrTy() || V->getType()->isFloatingPointTy(); };
  if (!IsScalar(&I) || !all_of(I.operands(), IsScalar))
    return false;
  if (const auto *Load = dyn_cast<LoadInst>(&I))
    return readsArgument(*Load);
  const auto *Call = dyn_cast<IntrinsicInst>(&I);
  if (!Call || Call->arg_empty())
    return Call && readsLaunch(*Call);
  return Call->doesNotAccessMemory() && !Call->isConvergent() && Call->hasFnAttr(Attribute::Speculatable);
}

} // namespace

Instruction *Uniformity::addStandIn(Instruction &I) {
  Instruction *Result = Added.emplace_back(new FreezeInst(PoisonValue::get(I.getType()), "", I.getIterator()));
  for (Value *Operand : I.operands()) {
    bool IsFloat = Operand->getType()->isFloatingPointTy();
    Added.push_back(CmpInst::Create(IsFloat ? Instruction::FCmp : Instruction::ICmp,
                                    IsFloat ? CmpInst::FCMP_OEQ : CmpInst::ICMP_EQ, Operand, Operand, "", I.getIterator()));
    Result = Added.emplace_back(SelectInst::Create(Added.back(), Result, Result, "", I.getIterator()));
  }
  return Result;
}

Uniformity::Uniformity(Function &F, FunctionAnalysisManager &Analyses) {
  // With no target to ask, the analysis would call everything uniform.
  if (!Analyses.getResult<TargetIRAnalysis>(F).hasBranchDivergence(&F))
    return;
  SmallVector<std::pair<Instruction *, Instruction *>> Replaced;
  if (tripleOf(*F.getParent()).isNVPTX())
    for (Instruction &I : instructions(F))
      if (followsFromOperands(I))
        Replaced.push_back({&I, StandIns[&I] = addStandIn(I)});
  // Unlike `replaceAllUsesWith`, this leaves metadata and other analyses alone.
  auto Always = [](Use &) { return true; };
  for (auto [Real, StandIn] : Replaced)
    Real->replaceUsesWithIf(StandIn, Always);
  Info = &Analyses.getResult<UniformityInfoAnalysis>(F);
  for (auto [Real, StandIn] : Replaced)
    StandIn->replaceUsesWithIf(Real, Always);
}

Uniformity::~Uniformity() {
  for (Instruction *I : reverse(Added))
    I->eraseFromParent();
}

bool Uniformity::holdsAtDefinition(const Value *V) const {
  const Value *StandIn = StandIns.lookup(V);
  return Info && isSharedAtDefinition(*Info, StandIn ? StandIn : V);
}

bool Uniformity::holdsAtUse(const Use &U) const { return Info && !differsAtUse(*Info, U); }
