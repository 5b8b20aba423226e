; A program may call the helper itself, with any address. Nothing may be added beside that one.
; RUN: %opt %gfx942 -passes=gpupgo %s | FileCheck %s --implicit-check-not=workgroup.id

@__profn_k = private constant [1 x i8] c"k"

declare void @llvm.instrprof.increment(ptr, i64, i32, i32)
declare void @__llvm_profile_instrument_gpu(ptr, ptr, i64)

; CHECK-LABEL: @k(
; CHECK: atomicrmw add
define amdgpu_kernel void @k(ptr %own) {
  call void @llvm.instrprof.increment(ptr @__profn_k, i64 1, i32 1, i32 0)
  call void @__llvm_profile_instrument_gpu(ptr %own, ptr null, i64 1)
  ret void
}
