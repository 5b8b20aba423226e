; Increments that always run together become one addition, and the table says what it stands for.
; RUN: %opt %gfx942 -passes=gpupgo-lower,gpupgo-promote %s | FileCheck %s

@__profn_f = private constant [1 x i8] c"f"

; One cell, none of them direct, three counters, three terms.
; CHECK: @__llvm_offload_prf_{{.*}} @__gpupgo_cells_{{[0-9a-f]+}}, i64 1, i64 0, i64 3, ptr addrspace(1) @__gpupgo_terms_{{[0-9a-f]+}}, i64 3,
; Each is a counter, a cell and a factor: 1, 10 and 3.
; CHECK: @__gpupgo_terms_{{.*}} c"\00\00\00\00\00\00\00\00\01\00\00\00\01\00\00\00\00\00\00\00\0A\00\00\00\02\00\00\00\00\00\00\00\03\00\00\00"

; CHECK-LABEL: @f(
; CHECK: call void @__llvm_profile_instrument_gpu({{.*}}, ptr null, i64 1)
; CHECK-NOT: call
; CHECK: ret void
define amdgpu_kernel void @f() {
entry:
  call void @llvm.instrprof.increment(ptr @__profn_f, i64 7, i32 3, i32 0)
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  call void @llvm.instrprof.increment(ptr @__profn_f, i64 7, i32 3, i32 1)
  %next = add i32 %i, 1
  %done = icmp eq i32 %next, 10
  br i1 %done, label %exit, label %loop
exit:
  call void @llvm.instrprof.increment.step(ptr @__profn_f, i64 7, i32 3, i32 2, i64 3)
  ret void
}
