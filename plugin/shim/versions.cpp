// What versions.h cannot hold: what an older LLVM lacks.

#include "versions.h"

#include "llvm/IR/Instructions.h"

using namespace llvm;

// They came during 20. Where the compiler has its own, those are found first.
#if LLVM_VERSION_MAJOR <= 20
extern "C" unsigned LLVMGetSyncScopeID(LLVMContextRef Context, const char *Name, size_t Length) {
  return unwrap(Context)->getOrInsertSyncScopeID({Name, Length});
}

extern "C" void LLVMSetAtomicSyncScopeID(LLVMValueRef Update, unsigned Scope) {
  if (auto *Swap = dyn_cast<AtomicCmpXchgInst>(unwrap(Update)))
    Swap->setSyncScopeID(Scope);
  else
    unwrap<AtomicRMWInst>(Update)->setSyncScopeID(Scope);
}
#endif

static void (*AddToCodeGenerator)(TargetPassConfig &);

#if __has_include("llvm/Target/RegisterTargetPassConfigCallback.h")
#include "llvm/Target/RegisterTargetPassConfigCallback.h"

void whenBuildingCodeGenerator(void (*Add)(TargetPassConfig &)) {
  AddToCodeGenerator = Add;
  // Never destroyed, since LLVM's list of these may go first.
  [[maybe_unused]] static auto *Registered = new RegisterTargetPassConfigCallback(
      [](TargetMachine &, auto &, TargetPassConfig *Config) { AddToCodeGenerator(*Config); });
}

#else
#include "llvm/IR/Dominators.h"
#include "llvm/IR/LegacyPassManagers.h"
#include "llvm/InitializePasses.h"
#include "llvm/PassInfo.h"
#include "llvm/PassRegistry.h"

// Up to 20 there is no such callback. But one of a code generator's first passes needs a dominator
// tree, which is made through the registry, and is shown the pipeline that it joins.
namespace {
struct WatchfulDominators : DominatorTreeWrapperPass {
  void preparePassManager(PMStack &Managers) override {
    static char Seen;
    Pass *Found = Managers.top()->getTopLevelManager()->findAnalysisPass(&TargetPassConfig::ID);
    auto *Config = static_cast<TargetPassConfig *>(Found);
    if (Config && !Config->isPassSubstitutedOrOverridden(&Seen)) {
      Config->disablePass(&Seen);
      AddToCodeGenerator(*Config);
    }
  }
};
} // namespace

void whenBuildingCodeGenerator(void (*Add)(TargetPassConfig &)) {
  AddToCodeGenerator = Add;
  PassRegistry &Registry = *PassRegistry::getPassRegistry();
  initializeDominatorTreeWrapperPassPass(Registry);
  const_cast<PassInfo *>(Registry.getPassInfo(&DominatorTreeWrapperPass::ID))
      ->setNormalCtor([]() -> Pass * { return new WatchfulDominators; });
}
#endif
