// Puts the passes into LLVM's pipelines. Those that count are in Rust.

#include "analyses.h"
#include "backend.h"
#include "../faults/faults.h"
#include "../ir/annotations.h"
#include "carriers.h"
#include "inlining.h"
#include "profile_use.h"
#include "run.h"
#include "../versions.h"

#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"

using namespace llvm;

namespace {

struct GpuPgoPass : llvm::detail::GpuPgoPassBase<GpuPgoPass> {
  std::string Name, Parameters;
  ModulePassManager Cleanup;

  GpuPgoPass(StringRef Name, StringRef Parameters = "")
      : Name(Name), Parameters(Parameters) {}

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &AM) {
    CurrentAnalyses = &AM.getResult<FunctionAnalysisManagerModuleProxy>(M).getManager();
    bool Unloaded = unloadCarriers(M);
    Outcome Result = gpupgo_run(&M, Name.c_str(), Parameters.c_str());
    CurrentAnalyses = nullptr;
    if (Result == Outcome::Unchanged && !Unloaded)
      return PreservedAnalyses::all();
    if (Result == Outcome::NeedsCleanup) {
      AM.invalidate(M, PreservedAnalyses::none());
      Cleanup.run(M, AM);
      giveCyclesOneEntry(M, AM);
      eraseDeadFunctions(M, AM);
    }
    return PreservedAnalyses::none();
  }

  void printPipeline(raw_ostream &OS, function_ref<StringRef(StringRef)>) {
    OS << Name;
    if (!Parameters.empty())
      OS << '<' << Parameters << '>';
  }

  static bool isRequired() { return true; }
};

// Describes and promotes, at the one of its two places in the pipeline that suits the module.
struct Promotion : llvm::detail::GpuPgoPassBase<Promotion> {
  bool IsLate;
  ModulePassManager Passes;

  explicit Promotion(bool IsLate, ModulePassManager First = ModulePassManager())
      : IsLate(IsLate), Passes(std::move(First)) {
    Passes.addPass(GpuPgoPass("gpupgo-cost"));
    Passes.addPass(GpuPgoPass("gpupgo-promote"));
  }

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &AM) {
    return gpupgo_promotes_late(&M) == IsLate ? Passes.run(M, AM) : PreservedAnalyses::all();
  }

  void printPipeline(raw_ostream &OS, function_ref<StringRef(StringRef)> Names) {
    if (IsLate)
      OS << "no-op-module";
    else
      Passes.printPipeline(OS, Names);
  }

  static bool isRequired() { return true; }
};

void noteFunction(StringRef, IRUnit IR) {
  if (const auto *F = unitAs<Function>(IR))
    noteAddress(*F);
}

void precedeProfilePasses(StringRef Pass, IRUnit IR) {
  const auto *M = unitAs<Module>(IR);
  // With -fprofile-generate, no extension point lies between the pass that places the increments
  // and the one that lowers them.
  if (M && Pass == "InstrProfilingLoweringPass")
    gpupgo_run(const_cast<Module *>(M), "gpupgo-lower", "");
  if (M && Pass == "PGOInstrumentationUse")
    gpupgo_run(const_cast<Module *>(M), "before-use", "");
  // Clang only writes SPIR-V out, and leaves its increments to a JIT that would abort on them.
  if (M && tripleOf(*M).isSPIRV() && (Pass == "BitcodeWriterPass" || Pass == "PrintModulePass"))
    gpupgo_run(const_cast<Module *>(M), "gpupgo-lower", "");
}

// Only straight after these two passes do a training build and a later one have the same branches.
void followProfilePasses(StringRef Pass, IRUnit IR, const PreservedAnalyses &) {
  const auto *M = unitAs<Module>(IR);
  if (M && Pass == "PGOInstrumentationGen")
    gpupgo_run(const_cast<Module *>(M), "after-generate", "");
  if (M && Pass == "PGOInstrumentationUse")
    gpupgo_run(const_cast<Module *>(M), "after-use", "");
}

bool isHarmless(StringRef Pass, IRUnit IR) {
  if (const auto *F = unitAs<Function>(IR))
    return !wouldPartLanes(Pass, *F);
  const auto *M = unitAs<Module>(IR);
  return !M || !wouldBreakLink(Pass, *M);
}

bool parsePass(StringRef Text, ModulePassManager &PM,
               ArrayRef<PassBuilder::PipelineElement> Inner) {
  auto [Name, Parameters] = Text.split('<');
  if (!Inner.empty() || !gpupgo_is_pass(Name.str().c_str()))
    return false;
  if (Name != Text && !Parameters.consume_back(">"))
    return false;
  PM.addPass(GpuPgoPass(Name, Parameters));
  return true;
}

void registerPasses(PassBuilder &PB) {
  inlineAsPlain(PB);
  addProfileUse(PB);
  if (auto *Callbacks = PB.getPassInstrumentationCallbacks()) {
    Callbacks->registerBeforeNonSkippedPassCallback(precedeProfilePasses);
    Callbacks->registerBeforeNonSkippedPassCallback(noteFunction);
    Callbacks->registerAfterPassCallback(followProfilePasses);
    Callbacks->registerShouldRunOptionalPassCallback(isHarmless);
  }
  PB.registerPipelineParsingCallback(parsePass);
  // The back end would drop carriers in silence, so they exist only where promotion follows.
  auto PromotionFollows = std::make_shared<bool>(false);
  PB.registerPipelineStartEPCallback([=](ModulePassManager &PM, OptimizationLevel) {
    *PromotionFollows = true;
    PM.addPass(GpuPgoPass("gpupgo-lower"));
  });
  PB.registerPeepholeEPCallback([=](FunctionPassManager &PM, OptimizationLevel) {
    if (*PromotionFollows)
      PM.addPass(CarryCounts());
  });
  // After inlining, but before unrolling, which would count the helper's calls against a loop.
  PB.registerOptimizerEarlyEPCallback(
      [=](ModulePassManager &PM, OptimizationLevel, auto...) {
        *PromotionFollows = false;
        PM.addPass(Promotion(false));
      });
  // Any earlier, and the helper's convergent code would stop runtime unrolling.
  PB.registerOptimizerLastEPCallback(
      [&PB](ModulePassManager &PM, OptimizationLevel Level, auto... Phase) {
        GpuPgoPass Last("gpupgo-define");
        ModulePassManager Preparation;
        if (Level != OptimizationLevel::O0) {
          // An array that AMDGPU's back end will put in registers has no accesses to measure, and a load
          // that it will move into a branch has only that branch's lanes.
          consumeError(PB.parsePassPipeline(Preparation, "function(amdgpu-promote-alloca-to-vector,sink)"));
          cantFail(PB.parsePassPipeline(Last.Cleanup, gpupgo_cleanup_pipeline()));
          // It has seen an unknown callee, and had every kernel ask for every hidden argument.
          // Other targets do not know the pass.
          if (isFinalPipeline(Phase...))
            consumeError(PB.parsePassPipeline(Last.Cleanup, "amdgpu-attributor"));
        }
        PM.addPass(Promotion(true, std::move(Preparation)));
        PM.addPass(std::move(Last));
        // Otherwise the linker has the last word on the code.
        if (Level != OptimizationLevel::O0 && isFinalPipeline(Phase...))
          PM.addPass(GpuPgoPass("gpupgo-occupancy"));
      });
  // Where the linker generates the code, its optimiser has folded our tests back into their switches.
  PB.registerFullLinkTimeOptimizationLastEPCallback(
      [](ModulePassManager &PM, OptimizationLevel) { PM.addPass(GpuPgoPass("after-link")); });
}

} // namespace

// build.rs puts a hash of the shim into this name, so that passes of another release do not load.
extern "C" void GPUPGO_DESCRIBE(PassPluginLibraryInfo *Info, const char *Version) {
  extendBackEnd();
  *Info = {LLVM_PLUGIN_API_VERSION, "gpupgo", Version, registerPasses};
}
