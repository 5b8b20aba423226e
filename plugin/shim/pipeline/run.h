// What src/entry.rs offers for running the passes.

#pragma once

#include "llvm/IR/Module.h"

// As `Outcome` in src/pipeline.rs.
enum class Outcome : int { Unchanged, Changed, NeedsCleanup };

extern "C" Outcome gpupgo_run(llvm::Module *, const char *Pass, const char *Parameters);
extern "C" bool gpupgo_is_pass(const char *Pass);
extern "C" bool gpupgo_promotes_late(llvm::Module *);
extern "C" const char *gpupgo_cleanup_pipeline();
