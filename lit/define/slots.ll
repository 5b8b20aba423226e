; RUN: %opt %gfx942 -passes=gpupgo-lower,gpupgo-define %s | FileCheck %s %if !llvm19 %{--check-prefixes=CHECK,KEPT%} -D#SLOTS=256 -D#SHIFT=24
; RUN: %opt %gfx942 -passes='gpupgo-lower,gpupgo-define<slots=64>' %s | FileCheck %s -D#SLOTS=64 -D#SHIFT=26
; RUN: %opt %gfx942 -passes='gpupgo-lower,gpupgo-define<slots=1>' %s | FileCheck %s --check-prefix=ONE

@__profn_f = private constant [1 x i8] c"f"

; Three counters take one 128-byte line in each slot.
; CHECK: @__llvm_offload_prf_{{.*}} i64 64, i64 [[#SLOTS]], i64 128, ptr
; CHECK: @__gpupgo_cells_{{.*}} global [[[#mul(SLOTS,16)]] x i64] zeroinitializer, align 128

; CHECK-LABEL: @f(
; CHECK: @llvm.amdgcn.ballot.i64(i1 true)
; CHECK: @llvm.ctpop.i64
; CHECK: @llvm.amdgcn.workgroup.id.x()
; CHECK: @llvm.amdgcn.workgroup.id.y()
; CHECK: @llvm.amdgcn.workgroup.id.z()
; CHECK: [[SLOT:%.*]] = lshr i32 {{.*}}, [[#SHIFT]]
; CHECK: mul i32 [[SLOT]], 128
; CHECK: atomicrmw add ptr addrspace(1) {{.*}} syncscope("agent") monotonic, align 8
; CHECK-NOT: atomicrmw
; CHECK: ret void
; KEPT: define internal void @__llvm_profile_instrument_gpu(

; ONE: @__gpupgo_cells_{{.*}} global [16 x i64]
; ONE-NOT: workgroup.id
define amdgpu_kernel void @f() {
  call void @llvm.instrprof.increment(ptr @__profn_f, i64 7, i32 3, i32 0)
  ret void
}
