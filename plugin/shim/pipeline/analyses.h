#pragma once

#include "llvm/IR/PassManager.h"

// The pipeline's analyses, which know the target, while one of our passes runs on this thread.
inline thread_local llvm::FunctionAnalysisManager *CurrentAnalyses = nullptr;
