// Has a build with LLVM's IR counters inline what a plain build would. src/passes/library.rs does the work.

#include "inlining.h"
#include "run.h"
#include "../versions.h"

#include "llvm/Support/CommandLine.h"

using namespace llvm;

// The builder does not show its profile options, but its smallest pipeline does.
static std::string unoptimisedPasses(PassBuilder &PB) {
  std::string Passes;
  raw_string_ostream Text(Passes);
  PB.buildO0DefaultPipeline(OptimizationLevel::O0).printPipeline(Text, [](StringRef Class) { return Class; });
  return Passes;
}

void inlineAsPlain(PassBuilder &PB) {
  auto *Callbacks = PB.getPassInstrumentationCallbacks();
  std::string Passes = unoptimisedPasses(PB);
  if (!Callbacks || !StringRef(Passes).contains("PGOInstrumentation"))
    return;
  // With counters LLVM would hold a callee back, to keep its caller small enough to inline.
  cl::Option *Deferral = cl::getRegisteredOptions().lookup("enable-npm-pgo-inline-deferral");
  if (Deferral && Deferral->getNumOccurrences() == 0 && StringRef(Passes).contains("PGOInstrumentationGen"))
    Deferral->addOccurrence(0, Deferral->ArgStr, "false");
  Callbacks->registerBeforeNonSkippedPassCallback([IsEarly = true](StringRef Pass, IRUnit IR) mutable {
    auto *M = const_cast<Module *>(unitAs<Module>(IR));
    if (M && Pass == "ModuleInlinerWrapperPass" && std::exchange(IsEarly, false))
      gpupgo_run(M, "before-early-inliner", "");
    if (M && Pass == "PGOInstrumentationGen")
      gpupgo_run(M, "before-generate", "");
    IsEarly &= !Pass.starts_with("PGOInstrumentation");
  });
}
