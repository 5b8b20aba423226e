// What LLVM has made of a profile. src/llvm/shim.rs says what each function does.

#include "../versions.h"

#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/ProfDataUtils.h"
#include "llvm/ProfileData/InstrProfReader.h"
#include "llvm/Support/VirtualFileSystem.h"

using namespace llvm;

// LLVM reports a profile that cannot be read.
static std::optional<std::unique_ptr<IndexedInstrProfReader>> openProfile(const char *Profile) {
  return expectedToOptional(IndexedInstrProfReader::create(Profile, *vfs::getRealFileSystem()));
}

extern "C" {

uint64_t gpupgo_raw_version() { return RawInstrProf::Version; }

void gpupgo_warning(Module *M, const char *Profile, const char *Message) {
  M->getContext().diagnose(DiagnosticInfoPGOProfile(Profile, Message, DS_Warning));
}

void gpupgo_remark(Value *At, const char *Name, const char *Message) {
  auto Remark = isa<Function>(At) ? OptimizationRemark("gpupgo", Name, cast<Function>(At))
                                  : OptimizationRemark("gpupgo", Name, cast<Instruction>(At));
  At->getContext().diagnose(Remark << Message);
}

bool gpupgo_has_profile(Function *F) { return F->hasProfileData(); }

bool gpupgo_has_run(Function *F) {
  MDNode *Count = F->getMetadata(LLVMContext::MD_prof);
  auto *Entries = Count ? mdconst::dyn_extract<ConstantInt>(Count->getOperand(1)) : nullptr;
  return Entries && !Entries->isZero();
}

bool gpupgo_has_stale_profile(Function *F) {
  MDNode *Notes = F->getMetadata(LLVMContext::MD_annotation);
  auto IsMismatch = [](const MDOperand &Note) { return Note.equalsStr("instr_prof_hash_mismatch"); };
  return Notes && any_of(Notes->operands(), IsMismatch);
}

bool gpupgo_has_summary(Module *M) { return M->getProfileSummary(false); }

size_t gpupgo_count_known(const char *Profile, Function **Functions, size_t Count) {
  auto Reader = openProfile(Profile);
  return !Reader ? 0 : count_if(ArrayRef(Functions, Count), [&](Function *F) {
    std::string Name = frontEndName(*F);
    // The front end does not keep the hash. A lookup sees only those that share one of its bits.
    return any_of(std::array{0ull, ~0ull}, [&](uint64_t Hash) {
      std::vector<uint64_t> Counts;
      auto [Cause, _] = InstrProfError::take((*Reader)->getFunctionCounts(Name, Hash, Counts));
      return Cause != instrprof_error::unknown_function;
    });
  });
}

bool gpupgo_each_name(const char *Profile, void (*Take)(void *, const char *, size_t), void *Into) {
  bool HasValueSites = false;
  if (auto Reader = openProfile(Profile))
    for (const NamedInstrProfRecord &Record : **Reader) {
      Take(Into, Record.Name.data(), Record.Name.size());
      HasValueSites |= Record.getNumValueKinds() > 0;
    }
  return HasValueSites;
}

bool gpupgo_get_weights(Instruction *I, uint32_t *Weights, size_t Count) {
  SmallVector<uint32_t> Found;
  if (!extractBranchWeights(*I, Found) || Found.size() != Count)
    return false;
  copy(Found, Weights);
  return true;
}

void gpupgo_set_weights(Instruction *I, const uint32_t *Weights, size_t Count) {
  MDBuilder Builder(I->getContext());
  I->setMetadata(LLVMContext::MD_prof,
                 Count ? Builder.createBranchWeights(ArrayRef(Weights, Count)) : nullptr);
}

Instruction *gpupgo_test_case_first(SwitchInst *Switch, unsigned Index) {
  BasicBlock *Head = Switch->getParent(), *Rest = Head->splitBasicBlock(Switch);
  auto Case = Switch->case_begin() + Index;
  BasicBlock *Target = Case->getCaseSuccessor();
  Head->getTerminator()->eraseFromParent();
  IRBuilder<> Builder(Head);
  Builder.SetCurrentDebugLocation(Switch->getDebugLoc());
  Value *Matches = Builder.CreateICmpEQ(Switch->getCondition(), Case->getCaseValue());
  for (PHINode &Phi : Target->phis())
    Phi.setIncomingBlock(Phi.getBasicBlockIndex(Rest), Head);
  SwitchInstProfUpdateWrapper(*Switch).removeCase(Case);
  return Builder.CreateCondBr(Matches, Target, Rest);
}
}
