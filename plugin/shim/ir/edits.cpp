// LLVM's own utilities that its C API lacks. src/llvm/shim.rs says what each does.

#include "../versions.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/KnownBits.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"
#include "llvm/Transforms/Utils/PromoteMemToReg.h"

using namespace llvm;

extern "C" {

// A pipeline runs the passes several times, and each run would meet the same cause.
void gpupgo_error(Module *M, const char *Message) {
  if (!M->getContext().getDiagHandlerPtr()->HasErrors)
    M->getContext().emitError(Message);
}

void gpupgo_keep(GlobalValue *Global) { appendToUsed(*Global->getParent(), Global); }

void gpupgo_add_constructor(Function *F, int Priority) {
  appendToGlobalCtors(*F->getParent(), F, Priority);
}

void gpupgo_erase_with_users(GlobalVariable *Variable) {
  removeFromUsedLists(*Variable->getParent(), [&](Constant *Kept) { return Kept == Variable; });
  Variable->removeDeadConstantUsers();
  for (User *Direct : SmallSetVector<User *, 4>(Variable->user_begin(), Variable->user_end()))
    if (auto *Call = dyn_cast<CallInst>(Direct); Call && Call->use_empty())
      Call->eraseFromParent();
    else if (isa<ConstantStruct>(Direct) && Direct->hasOneUse())
      if (auto *Holder = dyn_cast<GlobalVariable>(Direct->user_back()))
        gpupgo_erase_with_users(Holder);
  Variable->removeDeadConstantUsers();
  if (Variable->use_empty())
    Variable->eraseFromParent();
}

void gpupgo_drop_dead_users(Constant *C) { C->removeDeadConstantUsers(); }

Value *gpupgo_strip_offset(Module *M, Value *Pointer, int64_t *Offset) {
  const DataLayout &Layout = M->getDataLayout();
  APInt Bytes(Layout.getIndexTypeSizeInBits(Pointer->getType()), 0);
  Value *Base = Pointer->stripAndAccumulateConstantOffsets(Layout, Bytes, true);
  *Offset = Bytes.getSExtValue();
  return Base;
}

uint64_t gpupgo_upper_bound(Module *M, Value *Integer) {
  return computeKnownBits(Integer, M->getDataLayout()).getMaxValue().getLimitedValue();
}

BasicBlock *gpupgo_split_before(Instruction *I) { return I->getParent()->splitBasicBlock(I); }

void gpupgo_keep_rolled(Instruction *Latch) {
  LLVMContext &Context = Latch->getContext();
  MDNode *Disable = MDNode::get(Context, MDString::get(Context, "llvm.loop.unroll.disable"));
  MDNode *Loop = MDNode::getDistinct(Context, {nullptr, Disable});
  Loop->replaceOperandWith(0, Loop);
  Latch->setMetadata(LLVMContext::MD_loop, Loop);
}

void gpupgo_gather_allocas(Function *F) {
  BasicBlock &Entry = F->getEntryBlock();
  auto Code = find_if(Entry, [](Instruction &I) { return !isa<AllocaInst>(I); });
  for (Instruction &I : make_early_inc_range(make_range(Code, Entry.end())))
    if (auto *Alloca = dyn_cast<AllocaInst>(&I); Alloca && Alloca->isStaticAlloca())
      Alloca->moveBefore(Entry, Code);
}

void gpupgo_allocas_to_registers(Function *F, AllocaInst *const *Allocas, size_t Count) {
  DominatorTree Dominators(*F);
  PromoteMemToReg(ArrayRef(Allocas, Count), Dominators);
}

void gpupgo_inline(CallBase *Call) {
  InlineFunctionInfo Info;
  InlineFunction(*Call, Info);
}
}
