; Only a GPU shows what ptxas makes of a cycle with two entries. This checks that it is given none.
; RUN: %opt %sm_90 -passes=gpupgo %s | opt -disable-output -passes='print<cycles>' 2>&1 | FileCheck %s
; RUN: opt -disable-output -passes='print<cycles>' %s 2>&1 | FileCheck %s --check-prefix=STOCK

; CHECK-NOT: entries({{[^)]*}} {{[^)]*}})
; CHECK: depth=1: entries(irr.guard)
; CHECK-NOT: entries({{[^)]*}} {{[^)]*}})
; STOCK: depth=1: entries({{first second|second first}})

@__profn_k = private constant [1 x i8] c"k"

declare void @llvm.instrprof.increment(ptr, i64, i32, i32)

define ptx_kernel void @k(ptr addrspace(1) %data) {
entry:
  call void @llvm.instrprof.increment(ptr @__profn_k, i64 1, i32 1, i32 0)
  %where = load volatile i1, ptr addrspace(1) %data
  br i1 %where, label %first, label %second
first:
  store volatile i8 1, ptr addrspace(1) %data
  br label %second
second:
  %again = load volatile i1, ptr addrspace(1) %data
  br i1 %again, label %first, label %exit
exit:
  ret void
}
