// Says which values are the same in all lanes of a wave.

#pragma once

#include "llvm/Analysis/UniformityAnalysis.h"

// LLVM's own analysis, which it must be the first to ask for since the function last changed.
// The function holds some unused instructions for as long as this lives.
class Uniformity {
  const llvm::UniformityInfo *Info = nullptr;
  llvm::DenseMap<const llvm::Value *, llvm::Instruction *> StandIns;
  llvm::SmallVector<llvm::Instruction *> Added;

  llvm::Instruction *addStandIn(llvm::Instruction &I);

public:
  Uniformity(llvm::Function &F, llvm::FunctionAnalysisManager &Analyses);
  Uniformity(const Uniformity &) = delete;
  ~Uniformity();

  bool holdsAtDefinition(const llvm::Value *V) const;
  bool holdsAtUse(const llvm::Use &U) const;
};
