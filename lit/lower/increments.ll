; Each increment becomes a call with its counter's address, and control flow stays as it was.
; RUN: %opt %gfx942 -passes=gpupgo-lower %s | FileCheck %s --implicit-check-not=instrprof --implicit-check-not=__profn_

@__profn_f = private constant [1 x i8] c"f"
@__profn_g = private constant [1 x i8] c"g"

; CHECK: @[[CELLS:__gpupgo_cells_[0-9a-f]+]] = internal addrspace(1) global [16 x i64] zeroinitializer, align 128

; CHECK-LABEL: define amdgpu_kernel void @f(
; CHECK-NEXT: call void @__llvm_profile_instrument_gpu(ptr addrspacecast (ptr addrspace(1) @[[CELLS]] to ptr), ptr null, i64 1)
; CHECK-NEXT: call void @__llvm_profile_instrument_gpu(ptr {{.*}}@[[CELLS]], i64 8) to ptr), ptr null, i64 %step)
; CHECK-NEXT: ret void
define amdgpu_kernel void @f(i64 %step) {
  call void @llvm.instrprof.increment(ptr @__profn_f, i64 7, i32 2, i32 0)
  call void @llvm.instrprof.increment.step(ptr @__profn_f, i64 7, i32 2, i32 1, i64 %step)
  ret void
}

; The counters of g follow the two of f. One that was inlined keeps its own function's address.
; CHECK-LABEL: define void @g(
; CHECK-NEXT: call void @__llvm_profile_instrument_gpu(ptr {{.*}}@[[CELLS]], i64 32) to ptr), ptr null, i64 1)
; CHECK-NEXT: call void @__llvm_profile_instrument_gpu(ptr {{.*}}@[[CELLS]], i64 8) to ptr), ptr null, i64 1)
define void @g() {
  call void @llvm.instrprof.increment(ptr @__profn_g, i64 7, i32 3, i32 2)
  call void @llvm.instrprof.increment(ptr @__profn_f, i64 7, i32 2, i32 1)
  ret void
}

; CHECK: declare void @__llvm_profile_instrument_gpu(ptr, ptr, i64) #[[HELPER:[0-9]+]]
; CHECK: attributes #[[HELPER]] = { nocallback nofree nomerge nosync nounwind willreturn memory(inaccessiblemem: readwrite) "call-inline-cost"="0" "gpupgo-carried"="step" }
