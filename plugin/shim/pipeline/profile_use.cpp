// Puts into LLVM's pipelines the changes that only a GPU's profile makes.

#include "profile_use.h"
#include "inlining.h"
#include "../versions.h"

using namespace llvm;

namespace {

// Belongs between the inliner and the vectorisers.
struct GpuPgoHotCodePass : llvm::detail::GpuPgoPassBase<GpuPgoHotCodePass> {
  FunctionPassManager Simplify;

  GpuPgoHotCodePass(PassBuilder &PB, OptimizationLevel Level)
      : Simplify(PB.buildFunctionSimplificationPipeline(Level, ThinOrFullLTOPhase::None)) {}

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &AM) {
    if (!isForGpu(M) || !M.getProfileSummary(false))
      return PreservedAnalyses::all();
    inlineHotCalls(M, AM, Simplify);
    for (Function &F : M)
      restrainLoops(F, AM.getResult<FunctionAnalysisManagerModuleProxy>(M).getManager());
    return PreservedAnalyses::none();
  }

  // A printed pipeline is parsed again, and this pass has no name there.
  void printPipeline(raw_ostream &OS, function_ref<StringRef(StringRef)>) { OS << "no-op-module"; }

  static bool isRequired() { return false; }
};

} // namespace

void addProfileUse(PassBuilder &PB) {
  if (auto *Callbacks = PB.getPassInstrumentationCallbacks()) {
    addValueSites(*Callbacks);
    hideCountsFromInliner(*Callbacks);
    // It moves work back into loops that the training seldom ran, where other input would repeat it.
    Callbacks->registerShouldRunOptionalPassCallback([](StringRef Pass, IRUnit IR) {
      const auto *F = unitAs<Function>(IR);
      return !F || Pass != "LoopSinkPass" || !isForGpu(*F->getParent());
    });
  }
  auto AddHotCode = [&PB](ModulePassManager &PM, OptimizationLevel Level, auto...) {
    if (Level != OptimizationLevel::O0)
      PM.addPass(GpuPgoHotCodePass(PB, Level));
  };
  PB.registerOptimizerEarlyEPCallback(AddHotCode);
  PB.registerFullLinkTimeOptimizationLastEPCallback(AddHotCode);
}
