// Lets a GPU's profile add to what a plain build inlines, and never take from it.
//
// With counts, LLVM's inliner keeps cold calls and large hot ones, to spare a CPU's instruction cache.
// On a GPU any call costs its kernel a stack frame and the callee's registers. So that inliner sees no
// counts, and the hot calls that it leaves are inlined afterwards.

#include "inlining.h"
#include "profile_use.h"
#include "../versions.h"

#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/BlockFrequencyInfo.h"
#include "llvm/Analysis/InlineCost.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ProfileSummaryInfo.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

namespace {

// Where a function's entry count waits. No count of a block can be derived without it.
constexpr StringLiteral HiddenCount = "gpupgo.entry_count";

// LLVM's thresholds for a hot call, and for one in two loops, which a plain build takes to be hot.
constexpr int HotThreshold = 3000, NestedThreshold = 525;

// Instructions. Beyond this the back end's time grows too fast.
constexpr unsigned LargestCaller = 20000;

void moveMetadata(Module &M, StringRef From, StringRef To) {
  for (Function &F : M)
    if (MDNode *Node = F.getMetadata(From)) {
      F.setMetadata(From, nullptr);
      F.setMetadata(To, Node);
    }
}

// The attributes in which LLVM's reader of profiles tells the inliner of a function's heat.
struct HeatAttributes {
  SmallVector<std::pair<Function *, Attribute::AttrKind>> Absent;

  void note(Module &M) {
    for (Function &F : M)
      for (auto Kind : {Attribute::Cold, Attribute::InlineHint})
        if (!F.isDeclaration() && !F.hasFnAttribute(Kind))
          Absent.push_back({&F, Kind});
  }

  void restore() {
    for (auto [F, Kind] : std::exchange(Absent, {}))
      F->removeFnAttr(Kind);
  }
};

struct HotCalls {
  FunctionAnalysisManager &Analyses;
  ProfileSummaryInfo &Summary;
  FunctionPassManager &Simplify;
  SmallPtrSet<Function *, 32> Seen = {};

  bool isCheaperThan(CallBase &Call, int Threshold) {
    InlineParams Parameters;
    Parameters.DefaultThreshold = Threshold;
    auto Assumptions = [&](Function &F) -> AssumptionCache & { return Analyses.getResult<AssumptionAnalysis>(F); };
    auto Library = [&](Function &F) -> const TargetLibraryInfo & {
      return Analyses.getResult<TargetLibraryAnalysis>(F);
    };
    auto &Costs = Analyses.getResult<TargetIRAnalysis>(*Call.getCalledFunction());
    return bool(getInlineCost(Call, Parameters, Costs, Assumptions, Library));
  }

  // Callees come first.
  void visit(Function &F) {
    if (F.isDeclaration() || F.hasOptNone() || F.hasOptSize() || !Seen.insert(&F).second)
      return;
    SmallVector<CallBase *> Calls;
    for (Instruction &I : instructions(F))
      if (auto *Call = dyn_cast<CallBase>(&I))
        if (Function *Callee = Call->getCalledFunction(); Callee && Callee != &F && !Callee->isDeclaration()) {
          visit(*Callee);
          Calls.push_back(Call);
        }
    if (Calls.empty() || !inlineAll(choose(F, Calls)))
      return;
    Analyses.invalidate(F, PreservedAnalyses::none());
    Simplify.run(F, Analyses);
  }

  SmallVector<CallBase *> choose(Function &F, ArrayRef<CallBase *> Calls) {
    auto &Frequencies = Analyses.getResult<BlockFrequencyAnalysis>(F);
    auto &Loops = Analyses.getResult<LoopAnalysis>(F);
    SmallVector<CallBase *> Chosen;
    unsigned Size = F.getInstructionCount();
    for (CallBase *Call : Calls) {
      BasicBlock *Block = Call->getParent();
      Function &Callee = *Call->getCalledFunction();
      uint64_t Count = Frequencies.getBlockProfileCount(Block).value_or(0);
      bool IsHot = Count && Summary.isHotCount(Count);
      if ((!IsHot && Loops.getLoopDepth(Block) < 2) || Size + Callee.getInstructionCount() > LargestCaller ||
          !isCheaperThan(*Call, IsHot ? HotThreshold : NestedThreshold))
        continue;
      Size += Callee.getInstructionCount();
      Chosen.push_back(Call);
      if (!IsHot)
        continue;
      F.getContext().diagnose(OptimizationRemark("gpupgo", "HotCall", Call)
                              << "this call of " << Callee.getName() << " ran " << std::to_string(Count)
                              << " times, so it is inlined");
      if (Loop *Around = Loops.getLoopFor(Block))
        keepScalar(*Around);
    }
    return Chosen;
  }

  static bool inlineAll(ArrayRef<CallBase *> Calls) {
    return count_if(Calls, [](CallBase *Call) {
      InlineFunctionInfo Info;
      return InlineFunction(*Call, Info, /*MergeAttributes=*/true).isSuccess();
    });
  }
};

} // namespace

void hideCountsFromInliner(PassInstrumentationCallbacks &Callbacks) {
  auto Heat = std::make_shared<HeatAttributes>();
  auto GpuModule = [](const IRUnit &IR) {
    auto *M = const_cast<Module *>(unitAs<Module>(IR));
    return M && isForGpu(*M) ? M : nullptr;
  };
  Callbacks.registerBeforeNonSkippedPassCallback([=](StringRef Pass, IRUnit IR) {
    Module *M = GpuModule(IR);
    if (M && Pass == "PGOInstrumentationUse")
      Heat->note(*M);
    if (M && Pass == "ModuleInlinerWrapperPass" && M->getProfileSummary(false))
      moveMetadata(*M, "prof", HiddenCount);
  });
  Callbacks.registerAfterPassCallback([=](StringRef Pass, IRUnit IR, const PreservedAnalyses &) {
    Module *M = GpuModule(IR);
    if (M && Pass == "PGOInstrumentationUse")
      Heat->restore();
    if (M && Pass == "ModuleInlinerWrapperPass" && M->getProfileSummary(false))
      moveMetadata(*M, HiddenCount, "prof");
  });
}

void inlineHotCalls(Module &M, ModuleAnalysisManager &AM, FunctionPassManager &Simplify) {
  HotCalls Calls{AM.getResult<FunctionAnalysisManagerModuleProxy>(M).getManager(),
                 AM.getResult<ProfileSummaryAnalysis>(M), Simplify};
  for (Function &F : M)
    Calls.visit(F);
}
