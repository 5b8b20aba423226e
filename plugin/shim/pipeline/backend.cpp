// Puts our passes into the GPUs' back ends.

#include "backend.h"
#include "../versions.h"

#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/Analysis/UniformityAnalysis.h"
#include "llvm/InitializePasses.h"
#include "llvm/PassInfo.h"
#include "llvm/PassRegistry.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

extern "C" bool gpupgo_is_table(const char *Name, size_t Length);

namespace {
struct Guard : FunctionPass {
  static char ID;
  StringRef Name;
  std::function<bool(Function &, Pass &)> Change;
  char *Analysis = nullptr;
  bool IsNeeded = false;

  Guard(StringRef Name, bool (*Change)(Function &, Pass &), char &Analysis)
      : FunctionPass(ID), Name(Name), Change(Change), Analysis(&Analysis) {}
  Guard(StringRef Name, bool (*Alone)(Function &))
      : FunctionPass(ID), Name(Name), Change([Alone](Function &F, Pass &) { return Alone(F); }) {}

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    if (Analysis)
      Usage.addRequiredID(*Analysis);
  }

  StringRef getPassName() const override { return Name; }

  bool doInitialization(Module &M) override {
    IsNeeded = needsGuards(M);
    return false;
  }

  bool runOnFunction(Function &F) override { return IsNeeded && Change(F, *this); }
};

char Guard::ID;
} // namespace

static void addPasses(TargetPassConfig &Config) {
  const Triple &Target = Config.getTM<TargetMachine>().getTargetTriple();
  if (!Target.isAMDGCN() && !Target.isNVPTX())
    return;
  PassRegistry &Registry = *PassRegistry::getPassRegistry();
  initializeScalarizeMaskedMemIntrinLegacyPassPass(Registry);
  initializeStructurizeCFGLegacyPassPass(Registry);
  initializeUnifyLoopExitsLegacyPassPass(Registry);
  // The previous pass must be one that runs only once.
  auto InsertAfter = [&](StringRef Previous, Pass *Ours) {
    if (const PassInfo *Found = Registry.getPassInfo(Previous))
      Config.insertPass(Found->getTypeInfo(), Ours);
    else
      errs() << "warning: this LLVM has no pass " << Previous << ", so it runs without '"
             << Ours->getPassName() << "'\n";
  };
  InsertAfter("scalarize-masked-mem-intrin", new Guard("gpupgo: trim the profile", trimProfile));
  if (!Target.isAMDGCN())
    return;
  if (RedirectsWrongly)
    InsertAfter("amdgpu-unify-divergent-exit-nodes",
                new Guard("gpupgo: part the edges into cycles", partEdgesIntoCycles));
  if (HoistsWrongly)
    InsertAfter("unify-loop-exits", new Guard("gpupgo: keep free instructions in place", keepInPlace,
                                              TargetTransformInfoWrapperPass::ID));
  if (SpreadsUndefined)
    InsertAfter("unify-loop-exits", new Guard("gpupgo: define values on all ways", defineOnAllWays));
  if (BreaksWrongly)
    InsertAfter("structurizecfg", new Guard("gpupgo: test for a loop's end in it", testInOwnLoop));
  InsertAfter("structurizecfg", new Guard("gpupgo: copy shared values inside their loop", copyInLoop,
                                          UniformityInfoWrapperPass::ID));
#if LOSES_SPILLS
  InsertAfter("si-lower-sgpr-spills", createHoistSpillLanes());
#endif
}

bool needsGuards(const Module &M) {
  return M.getProfileSummary(false) || any_of(M.globals(), [](const GlobalVariable &Global) {
           StringRef Name = Global.getName();
           return !Name.empty() && gpupgo_is_table(Name.data(), Name.size());
         });
}

void guardBackEnd() { whenBuildingCodeGenerator(addPasses); }
