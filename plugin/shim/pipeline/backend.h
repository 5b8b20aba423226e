// Passes for the GPUs' back ends, for code that counts or uses a profile.

#pragma once

#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/IR/Module.h"
#include "llvm/Pass.h"

// A code generator that is being built. `Previous` must be a pass that runs only once in it.
class BackEnd {
  llvm::TargetPassConfig &Config;

public:
  explicit BackEnd(llvm::TargetPassConfig &Config) : Config(Config) {}

  void insertAfter(llvm::StringRef Previous, llvm::Pass *Ours);
  // `Change` says whether it changed the function. It can ask its pass for the analysis.
  void insertAfter(llvm::StringRef Previous, llvm::StringRef Name,
                   bool (*Change)(llvm::Function &, llvm::Pass &), char *Analysis = nullptr);
};

// Adds our passes to the code generators that this process makes from now on.
void extendBackEnd();

bool trimProfile(llvm::Function &F, llvm::Pass &);

// Whether it counts or has a profile. Any other is compiled as it would be without the plugin.
bool countsOrHasProfile(const llvm::Module &M);
