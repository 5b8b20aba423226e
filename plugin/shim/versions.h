// All that differs between the versions of LLVM's headers. A snapshot lies between two releases,
// so these go by what is there, not by its number, wherever they can.

#pragma once

#include "llvm/Analysis/UniformityAnalysis.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PassManager.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Pass.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/ProfileData/InstrProf.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Triple.h"
#include "llvm/Transforms/Utils/ScalarEvolutionExpander.h"
#if __has_include("llvm/Plugins/PassPlugin.h")
#include "llvm/Plugins/PassPlugin.h"
#else
#include "llvm/Passes/PassPlugin.h"
#endif

// Up to 20 it is a string.
inline llvm::Triple tripleOf(const llvm::Module &M) { return llvm::Triple(M.getTargetTriple()); }

inline bool isForGpu(const llvm::Module &M) { return tripleOf(M).isAMDGPU() || tripleOf(M).isNVPTX(); }

// Up to 19 NVPTX marks its kernels only in metadata.
inline bool isGpuKernel(const llvm::Function &F) {
  return F.getCallingConv() == llvm::CallingConv::AMDGPU_KERNEL ||
         F.getCallingConv() == llvm::CallingConv::PTX_Kernel;
}

// A code generator for the function's processor, or null. Up to 20 the triple is a string here too.
inline std::unique_ptr<llvm::TargetMachine> machineFor(const llvm::Function &F, const llvm::TargetOptions &Options) {
  std::string Error;
  const auto &Triple = F.getParent()->getTargetTriple();
  const llvm::Target *Found = llvm::TargetRegistry::lookupTarget(Triple, Error);
  auto Text = [&](llvm::StringRef Name) { return F.getFnAttribute(Name).getValueAsString(); };
  return std::unique_ptr<llvm::TargetMachine>(
      Found ? Found->createTargetMachine(Triple, Text("target-cpu"), Text("target-features"), Options, std::nullopt,
                                         std::nullopt, llvm::CodeGenOptLevel::Aggressive)
            : nullptr);
}

// The terminator, if it is a `br` with a condition, which is then its first operand. From 23 on that
// is a class of its own.
inline llvm::Instruction *conditionalBranch(llvm::BasicBlock &Block) {
  llvm::Instruction *Last = Block.getTerminator();
  bool Is = Last->getNumSuccessors() == 2 && Last->getNumOperands() == 3 &&
            llvm::StringRef(Last->getOpcodeName()) == "br";
  return Is ? Last : nullptr;
}

// Whether lanes may differ in what they read through the use. It was renamed during 23.
template <typename Info>
auto differsAtUse(const Info &Lanes, const llvm::Use &U) -> decltype(Lanes.isDivergentAtUse(U)) {
  return Lanes.isDivergentAtUse(U);
}
template <typename Info, typename... Older>
bool differsAtUse(const Info &Lanes, const llvm::Use &U, Older...) {
  return Lanes.isDivergentUse(U);
}

// Whether all lanes agree on the value where it is computed.
template <typename Info>
auto isSharedAtDefinition(const Info &Lanes, const llvm::Value *V) -> decltype(Lanes.isUniformAtDef(V)) {
  return Lanes.isUniformAtDef(V);
}
template <typename Info, typename... Older>
bool isSharedAtDefinition(const Info &Lanes, const llvm::Value *V, Older...) {
  return Lanes.isUniform(V);
}

// The function's name in a front end's profile. Until some time in 24, clang notes a local one's.
template <typename Function>
auto frontEndName(const Function &F) -> decltype(getPGOFuncNameMetadata(F), std::string()) {
  const llvm::MDNode *Noted = getPGOFuncNameMetadata(F);
  return (Noted ? llvm::cast<llvm::MDString>(Noted->getOperand(0))->getString() : F.getName()).str();
}
template <typename Function, typename... Newer> std::string frontEndName(const Function &F, Newer...) {
  return getPGOFuncName(F);
}

// What a pass runs on, and that as a module or a function, or null. 24 has a class for it.
#if __has_include("llvm/IR/IRUnitRef.h")
#include "llvm/IR/IRUnitRef.h"
using IRUnit = llvm::IRUnitRef;
template <typename Kind> const Kind *unitAs(IRUnit IR) { return llvm::dyn_cast<Kind>(IR); }
#else
#include "llvm/ADT/Any.h"
using IRUnit = llvm::Any;
template <typename Kind> const Kind *unitAs(const IRUnit &IR) {
  const auto *Found = llvm::any_cast<const Kind *>(&IR);
  return Found ? *Found : nullptr;
}
#endif

// The base of a pass. During 24 it moved into `detail`, where the unqualified name still finds it.
namespace llvm::detail {
template <typename Pass> using GpuPgoPassBase = PassInfoMixin<Pass>;
}

// Whether no link-time pipeline follows. Only then has the attributor run. 19 always runs it, and names no phase.
inline bool isFinalPipeline() { return true; }
inline bool isFinalPipeline(llvm::ThinOrFullLTOPhase Phase) {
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

// From some time in 24 on it takes a context.
template <typename Builder = llvm::PassBuilder> Builder makePassBuilder(llvm::LLVMContext &Context) {
  if constexpr (std::is_constructible_v<Builder, llvm::LLVMContext &>)
    return Builder(Context);
  else
    return Builder();
}

// Has `Add` called for each code generator that this process builds from now on, early enough to
// insert passes into it.
void whenBuildingCodeGenerator(void (*Add)(llvm::TargetPassConfig &));
