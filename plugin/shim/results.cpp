// Gives a function more results. src/llvm/shim.rs says how.

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"

using namespace llvm;

// What was said of the old result is not true of a structure.
static AttributeList withoutResult(AttributeList Attributes, const Function &F) {
  LLVMContext &Context = F.getContext();
  for (unsigned Index = 0; Index < F.arg_size(); ++Index)
    Attributes = Attributes.removeParamAttribute(Context, Index, Attribute::Returned);
  return Attributes.removeAttributesAtIndex(Context, AttributeList::ReturnIndex)
      .removeFnAttribute(Context, Attribute::AllocSize)
      .removeFnAttribute(Context, Attribute::AllocKind);
}

static Function *moveBody(Function &Old, ArrayRef<Type *> Counts) {
  SmallVector<Type *> Results(Counts), Parameters(Old.getFunctionType()->params());
  if (!Old.getReturnType()->isVoidTy())
    Results.push_back(Old.getReturnType());
  append_range(Parameters, Counts);
  auto *Signature = FunctionType::get(StructType::get(Old.getContext(), Results), Parameters, false);
  Function *New = Function::Create(Signature, Old.getLinkage(), Old.getAddressSpace());
  Old.getParent()->getFunctionList().insert(Old.getIterator(), New);
  New->copyAttributesFrom(&Old);
  New->setLinkage(GlobalValue::InternalLinkage);
  New->setAttributes(withoutResult(Old.getAttributes(), Old));
  New->copyMetadata(&Old, 0);
  Old.clearMetadata();
  New->splice(New->begin(), &Old);
  for (auto [From, To] : zip(Old.args(), New->args())) {
    From.replaceAllUsesWith(&To);
    To.takeName(&From);
  }
  return New;
}

// A body that calls the function itself, which is then redirected like any other call.
static void callItself(Function &F) {
  IRBuilder<> Builder(BasicBlock::Create(F.getContext(), "", &F));
  CallInst *Call = Builder.CreateCall(&F, SmallVector<Value *>(make_pointer_range(F.args())));
  Call->setCallingConv(F.getCallingConv());
  Call->setAttributes(F.getAttributes().removeFnAttributes(F.getContext()));
  Call->getType()->isVoidTy() ? Builder.CreateRetVoid() : Builder.CreateRet(Call);
}

static void redirect(CallInst &Old, Function &Callee, unsigned ResultIndex) {
  IRBuilder<> Builder(&Old);
  SmallVector<OperandBundleDef> Bundles;
  Old.getOperandBundlesAsDefs(Bundles);
  SmallVector<Value *> Arguments(Old.args());
  for (Argument &Count : drop_begin(Callee.args(), Old.arg_size()))
    Arguments.push_back(Constant::getNullValue(Count.getType()));
  CallInst *New = Builder.CreateCall(&Callee, Arguments, Bundles);
  New->setCallingConv(Old.getCallingConv());
  New->setAttributes(withoutResult(Old.getAttributes(), Callee));
  if (!Old.getType()->isVoidTy())
    Old.replaceAllUsesWith(Builder.CreateExtractValue(New, ResultIndex));
  Old.eraseFromParent();
}

extern "C" {

bool gpupgo_can_add_results(Function *F, uint64_t MostBytes) {
  Type *Result = F->getReturnType();
  auto IsPlainCall = [](User *U) { return isa<CallInst>(U); };
  return !F->isVarArg() && !F->hasStructRetAttr() && !F->hasAddressTaken() &&
         !F->hasFnAttribute(Attribute::Naked) && all_of(F->users(), IsPlainCall) &&
         (Result->isVoidTy() || F->getDataLayout().getTypeAllocSize(Result) <= MostBytes);
}

Function *gpupgo_add_results(ReturnInst *Return, Instruction *const *Initial, Value *const *Last,
                             size_t Count) {
  Function &Old = *Return->getFunction();
  SmallVector<Value *> Results(Last, Last + Count);
  auto Types = map_to_vector(Results, [](Value *Result) { return Result->getType(); });
  Function *New = moveBody(Old, Types);
  // Only now, since it may be an argument.
  if (Value *Own = Return->getReturnValue())
    Results.push_back(Own);
  IRBuilder<>(Return).CreateAggregateRet(Results.data(), Results.size());
  Return->eraseFromParent();

  for (size_t Index = 0; Index < Count; ++Index) {
    Initial[Index]->replaceAllUsesWith(New->getArg(Old.arg_size() + Index));
    Initial[Index]->eraseFromParent();
  }

  callItself(Old);
  for (User *Call : make_early_inc_range(Old.users()))
    redirect(*cast<CallInst>(Call), *New, Count);
  return New;
}

void gpupgo_add_in_callee(ExtractValueInst *Result, unsigned Argument) {
  auto *Call = cast<CallInst>(Result->getAggregateOperand());
  Value *Count = Result;
  while (Count->hasOneUse() && isa<CastInst>(Count->user_back()))
    Count = Count->user_back();
  auto *Sum = Count->hasOneUse() ? dyn_cast<BinaryOperator>(Count->user_back()) : nullptr;
  if (!Sum || Sum->getOpcode() != Instruction::Add || Sum->getOperand(1) != Count ||
      Sum->getType() != Result->getType() || Sum->getParent() != Call->getParent())
    return;
  auto *Earlier = dyn_cast<Instruction>(Sum->getOperand(0));
  if (Earlier && Earlier->getParent() == Call->getParent() && !Earlier->comesBefore(Call))
    return;
  Call->setArgOperand(Argument, Sum->getOperand(0));
  Sum->replaceAllUsesWith(Result);
  Sum->eraseFromParent();
}
}
