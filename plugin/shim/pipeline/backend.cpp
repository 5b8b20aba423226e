// Puts our passes into the GPUs' back ends.

#include "backend.h"
#include "../faults/faults.h"
#include "../versions.h"

#include "llvm/InitializePasses.h"
#include "llvm/PassInfo.h"
#include "llvm/PassRegistry.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

extern "C" bool gpupgo_is_table(const char *Name, size_t Length);

namespace {
struct BackEndPass : FunctionPass {
  static char ID;
  StringRef Name;
  bool (*Change)(Function &, Pass &);
  char *Analysis;
  bool IsNeeded = false;

  BackEndPass(StringRef Name, bool (*Change)(Function &, Pass &), char *Analysis)
      : FunctionPass(ID), Name(Name), Change(Change), Analysis(Analysis) {}

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    if (Analysis)
      Usage.addRequiredID(*Analysis);
  }

  StringRef getPassName() const override { return Name; }

  bool doInitialization(Module &M) override {
    IsNeeded = countsOrHasProfile(M);
    return false;
  }

  bool runOnFunction(Function &F) override { return IsNeeded && Change(F, *this); }
};

char BackEndPass::ID;
} // namespace

void BackEnd::insertAfter(StringRef Previous, Pass *Ours) {
  if (const PassInfo *Found = PassRegistry::getPassRegistry()->getPassInfo(Previous))
    Config.insertPass(Found->getTypeInfo(), Ours);
  else
    errs() << "warning: this LLVM has no pass " << Previous << ", so it runs without '"
           << Ours->getPassName() << "'\n";
}

void BackEnd::insertAfter(StringRef Previous, StringRef Name, bool (*Change)(Function &, Pass &),
                          char *Analysis) {
  insertAfter(Previous, new BackEndPass(Name, Change, Analysis));
}

static void addPasses(TargetPassConfig &Config) {
  const Triple &Target = Config.getTM<TargetMachine>().getTargetTriple();
  if (!Target.isAMDGCN() && !Target.isNVPTX())
    return;
  PassRegistry &Registry = *PassRegistry::getPassRegistry();
  initializeScalarizeMaskedMemIntrinLegacyPassPass(Registry);
  initializeStructurizeCFGLegacyPassPass(Registry);
  initializeUnifyLoopExitsLegacyPassPass(Registry);
  BackEnd Passes(Config);
  Passes.insertAfter("scalarize-masked-mem-intrin", "gpupgo: trim the profile", trimProfile);
  if (Target.isAMDGCN())
    for (auto *Add : {workAroundCycleEntries, workAroundHoisting, workAroundUndefinedValues, workAroundLoopEnds,
                      workAroundLateUses, workAroundSpills})
      Add(Passes);
}

bool countsOrHasProfile(const Module &M) {
  return M.getProfileSummary(false) || any_of(M.globals(), [](const GlobalVariable &Global) {
           StringRef Name = Global.getName();
           return !Name.empty() && gpupgo_is_table(Name.data(), Name.size());
         });
}

void extendBackEnd() { whenBuildingCodeGenerator(addPasses); }
