// All that differs between the versions of LLVM's headers. A snapshot lies between two releases,
// so these go by what is there, not by its number, wherever they can.

#pragma once

#include "llvm/Config/llvm-config.h"
#include "llvm/IR/Module.h"
#include "llvm/Pass.h"
#include "llvm/TargetParser/Triple.h"
#include "llvm/Transforms/Utils/ScalarEvolutionExpander.h"
#if __has_include("llvm/Plugins/PassPlugin.h")
#include "llvm/Plugins/PassPlugin.h"
#else
#include "llvm/Passes/PassPlugin.h"
#endif

// Up to 20 it is a string.
inline llvm::Triple tripleOf(const llvm::Module &M) { return llvm::Triple(M.getTargetTriple()); }

// Whether this pipeline has run the attributor. 19 always has, and names no phase.
inline bool needsAttributor() { return true; }
inline bool needsAttributor(llvm::ThinOrFullLTOPhase Phase) {
  return Phase == llvm::ThinOrFullLTOPhase::None;
}

// Up to 21 it takes the data layout too.
template <typename Expander = llvm::SCEVExpander>
Expander makeExpander(llvm::ScalarEvolution &Evolution) {
  if constexpr (std::is_constructible_v<Expander, llvm::ScalarEvolution &, const char *, bool>)
    return Expander(Evolution, "gpupgo", false);
  else
    return Expander(Evolution, Evolution.getDataLayout(), "gpupgo", false);
}

// 19's code generator for AMDGPU crashes on an internal function that nothing calls.
constexpr bool DeadFunctionsCrash = LLVM_VERSION_MAJOR < 20;

// From 21 on, a plugin can add passes to the back end.
#if __has_include("llvm/Target/RegisterTargetPassConfigCallback.h")
#define CAN_GUARD_BACK_END 1
#else
#define CAN_GUARD_BACK_END 0
#endif

// Whether structurizer.cpp is needed.
constexpr bool HoistsWrongly = LLVM_VERSION_MAJOR == 22;
