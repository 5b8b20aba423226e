// `opt PLUGIN PASSES FILE`, to be linked statically as ROCm's tools are.
#include "llvm/Config/llvm-config.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Plugins/PassPlugin.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"

using namespace llvm;

int main(int Count, char **Arguments) {
  if (Count < 4) {
    outs() << "LLVM version " LLVM_VERSION_STRING "\n";
    return 0;
  }
  // Like the real one, it has a code generator.
  InitializeNativeTarget();
  ExitOnError Check;
  LLVMContext Context;
  SMDiagnostic Problem;
  std::unique_ptr<Module> M = parseIRFile(Arguments[3], Problem, Context);
  LoopAnalysisManager LAM;
  FunctionAnalysisManager FAM;
  CGSCCAnalysisManager CAM;
  ModuleAnalysisManager MAM;
  PassBuilder PB;
  Check(PassPlugin::Load(Arguments[1])).registerPassBuilderCallbacks(PB);
  PB.registerLoopAnalyses(LAM);
  PB.registerFunctionAnalyses(FAM);
  PB.registerCGSCCAnalyses(CAM);
  PB.registerModuleAnalyses(MAM);
  PB.crossRegisterProxies(LAM, FAM, CAM, MAM);
  ModulePassManager PM;
  Check(PB.parsePassPipeline(PM, Arguments[2]));
  PM.run(*M, MAM);
  outs() << *M;
}
