// Keeps the AMDGPU back end from giving all lanes the last iteration's value of a loop's variable.
//
// A value that all lanes share within a loop is kept in scalar registers. If lanes leave on different
// iterations, each needs its own copy, made inside the loop. SIFoldOperands may read the scalar register
// after the loop instead (llvm/llvm-project#203256). It cannot see through a copy made by assembly.

#include "../pipeline/backend.h"
#include "../versions.h"
#include "faults.h"

#include "llvm/Analysis/UniformityAnalysis.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"

using namespace llvm;

static bool fillsRegisters(Type *Kind, const DataLayout &Layout) {
  if (!Kind->isIntOrIntVectorTy() && !Kind->isFPOrFPVectorTy() && !Kind->isPointerTy())
    return false;
  uint64_t Bits = Layout.getTypeSizeInBits(Kind);
  uint64_t Each = Layout.getTypeSizeInBits(Kind->getScalarType());
  return (Each == 16 || Each == 32 || Each == 64) && isPowerOf2_64(Bits) && Bits >= 32 && Bits <= 256;
}

static bool copyInLoop(Function &F, Pass &Self) {
  const UniformityInfo &Lanes = Self.getAnalysis<UniformityInfoWrapperPass>().getUniformityInfo();
  SmallVector<Use *> Late;
  for (Instruction &I : instructions(F))
    if (fillsRegisters(I.getType(), F.getParent()->getDataLayout()) && isSharedAtDefinition(Lanes, &I))
      for (Use &U : I.uses())
        if (differsAtUse(Lanes, U))
          Late.push_back(&U);
  for (Use *U : Late) {
    auto *Shared = cast<Instruction>(U->get());
    auto *Signature = FunctionType::get(Shared->getType(), Shared->getType(), false);
    IRBuilder<> Builder(Shared->getParent()->getTerminator());
    U->set(Builder.CreateCall(InlineAsm::get(Signature, "", "=v,0", false), Shared));
  }
  return !Late.empty();
}

void workAroundLateUses(BackEnd &Passes) {
  // The fix came during 24, and was carried back.
  constexpr bool IsMended = LLVM_VERSION_MAJOR == 23 && LLVM_VERSION_PATCH >= 4;
  if (mayHaveFault(19, 24) && !IsMended)
    Passes.insertAfter("structurizecfg", "gpupgo: copy shared values inside their loop", copyInLoop,
                       &UniformityInfoWrapperPass::ID);
}
