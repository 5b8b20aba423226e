// Counting that the optimiser takes as free.

#pragma once

#include "../versions.h"

// Belongs after each `instcombine` of a pipeline that later runs `gpupgo-promote`.
struct CarryCounts : llvm::detail::GpuPgoPassBase<CarryCounts> {
  llvm::PreservedAnalyses run(llvm::Function &F, llvm::FunctionAnalysisManager &AM);
  static bool isRequired() { return false; }
};

// Turns the carriers into the calls that they stand for, and says whether there were any.
bool unloadCarriers(llvm::Module &M);
