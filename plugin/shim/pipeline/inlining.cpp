// Has a build with LLVM's IR counters or their profile inline what a plain build would. src/passes/library.rs does the work.

#include "inlining.h"
#include "run.h"
#include "../versions.h"

#include "llvm/Support/CommandLine.h"

using namespace llvm;

extern "C" void gpupgo_default_option(const char *Name, const char *Value) {
  cl::Option *Option = cl::getRegisteredOptions().lookup(Name);
  if (Option && Option->getNumOccurrences() == 0)
    Option->addOccurrence(0, Name, Value);
}

// The builder does not show its profile options, but its smallest pipeline does.
static std::string unoptimisedPasses(PassBuilder &PB) {
  std::string Passes;
  raw_string_ostream Text(Passes);
  PB.buildO0DefaultPipeline(OptimizationLevel::O0).printPipeline(Text, [](StringRef Class) { return Class; });
  return Passes;
}

// Nor does it show its target, but only a GPU's knows these passes.
static bool buildsForGpu(PassBuilder &PB) {
  return any_of(std::array{"amdgpu-always-inline", "generic-to-nvvm"}, [&](StringRef Pass) {
    ModulePassManager Passes;
    return !errorToBool(PB.parsePassPipeline(Passes, Pass));
  });
}

void inlineAsPlain(PassBuilder &PB) {
  bool IsForGpu = buildsForGpu(PB);
  // With a profile LLVM would optimise cold code for size.
  if (IsForGpu)
    gpupgo_default_option("pgso", "false");
  auto *Callbacks = PB.getPassInstrumentationCallbacks();
  std::string Passes = unoptimisedPasses(PB);
  if (!Callbacks || !StringRef(Passes).contains("PGOInstrumentation"))
    return;
  // With counters or a profile LLVM would hold a callee back, to keep its caller small enough to inline.
  if (IsForGpu || StringRef(Passes).contains("PGOInstrumentationGen"))
    gpupgo_default_option("enable-npm-pgo-inline-deferral", "false");
  Callbacks->registerBeforeNonSkippedPassCallback([IsEarly = true](StringRef Pass, IRUnit IR) mutable {
    auto *M = const_cast<Module *>(unitAs<Module>(IR));
    if (M && Pass == "ModuleInlinerWrapperPass" && std::exchange(IsEarly, false))
      gpupgo_run(M, "before-early-inliner", "");
    if (M && Pass == "PGOInstrumentationGen")
      gpupgo_run(M, "before-generate", "");
    IsEarly &= !Pass.starts_with("PGOInstrumentation");
  });
}
