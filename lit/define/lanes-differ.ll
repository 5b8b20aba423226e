; The helper on its own, as another lowering might call it. Memory that no table describes has no slots.
; RUN: %opt %gfx1100 -passes=gpupgo-define %s | FileCheck %s --implicit-check-not=workgroup.id

@counters = addrspace(1) global [2 x i64] zeroinitializer

declare void @__llvm_profile_instrument_gpu(ptr, ptr, i64)

; Steps that differ are summed, not multiplied.
; CHECK-LABEL: @steps(
; CHECK: sum.bit{{.*}}:
; CHECK: @llvm.amdgcn.ballot.i32
; CHECK: atomicrmw add
define void @steps(i64 %step) {
  call void @__llvm_profile_instrument_gpu(ptr addrspacecast (ptr addrspace(1) @counters to ptr), ptr null, i64 %step)
  ret void
}

; Where addresses may differ, each lane adds for itself.
; CHECK-LABEL: @addresses(
; CHECK-NOT: ballot
; CHECK: atomicrmw add ptr addrspace(1) {{.*}}, i64 1 syncscope
; CHECK-NEXT: ret void
define void @addresses(i32 %index) {
  %counter = getelementptr i64, ptr addrspacecast (ptr addrspace(1) @counters to ptr), i32 %index
  call void @__llvm_profile_instrument_gpu(ptr %counter, ptr null, i64 1)
  ret void
}
