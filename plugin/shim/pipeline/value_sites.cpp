// From 23 on LLVM gives a GPU's module no value sites, and still expects them of its profile.

#include "profile_use.h"
#include "../versions.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;

static void addValueSites(Function &F) {
  auto Code = instructions(F);
  auto Increment = find_if(Code, [](Instruction &I) { return isa<InstrProfIncrementInst>(I); });
  if (Increment == Code.end() || any_of(Code, [](Instruction &I) { return isa<InstrProfValueProfileInst>(I); }))
    return;
  unsigned Counts[IPVK_Last + 1] = {};
  for (Instruction &I : Code) {
    auto Add = [&](InstrProfValueKind Kind, Value *Seen) {
      IRBuilder<> B(&I);
      Seen = Seen->getType()->isPointerTy() ? B.CreatePtrToInt(Seen, B.getInt64Ty())
                                            : B.CreateZExtOrTrunc(Seen, B.getInt64Ty());
      B.CreateIntrinsic(B.getVoidTy(), Intrinsic::instrprof_value_profile,
                        {Increment->getOperand(0), Increment->getOperand(1), Seen, B.getInt32(Kind),
                         B.getInt32(Counts[Kind]++)});
    };
    if (auto *Call = dyn_cast<CallBase>(&I); Call && Call->isIndirectCall())
      Add(IPVK_IndirectCallTarget, Call->getCalledOperand());
    else if (auto *Copy = dyn_cast<MemIntrinsic>(&I); Copy && !isa<ConstantInt>(Copy->getLength()))
      Add(IPVK_MemOPSize, Copy->getLength());
  }
}

void addValueSites(PassInstrumentationCallbacks &Callbacks) {
  if (LLVM_VERSION_MAJOR >= 23)
    Callbacks.registerAfterPassCallback([](StringRef Pass, IRUnit IR, const PreservedAnalyses &) {
      auto *M = const_cast<Module *>(unitAs<Module>(IR));
      if (M && Pass == "PGOInstrumentationGen" && isForGpu(*M))
        for (Function &F : *M)
          addValueSites(F);
    });
}
