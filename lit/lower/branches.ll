; RUN: %opt %gfx942 -passes='gpupgo-lower<divergence>' %s | FileCheck %s --check-prefix=MARKED
; RUN: %opt %gfx942 -passes='gpupgo-lower<divergence>,gpupgo-promote<no-promote>' %s | FileCheck %s
; RUN: %opt %sm_90 -passes='gpupgo<divergence>' %s -o %t.ll
; RUN: llc -mcpu=sm_90 -mattr=+ptx80 %t.ll -o %t.ptx
; RUN: %ptxas --gpu-name sm_90 %t.ptx -o %t.cubin
; RUN: %opt %gfx942 -passes=gpupgo-lower %s | FileCheck %s --check-prefix=UNASKED

@__profn_f = private constant [1 x i8] c"f"
@__llvm_profile_raw_version = constant i64 72057594037927946

; UNASKED-NOT: __gpupgo_branch

; The loop's test may be copied when the loop is rotated, so its edges hold the lanes together.
; MARKED-LABEL: @f(
; MARKED: call void @__gpupgo_together()
; MARKED: header:
; MARKED: call void @__gpupgo_loop_test(
; MARKED: latch:
; MARKED: call void @__gpupgo_together()
; MARKED: after:
; MARKED: call void @__gpupgo_branch(i32 %{{.*}}, i32 2)

; A uniform loop is left with nothing convergent, and only the last branch takes a vote.
; CHECK-LABEL: @f(
; CHECK: @llvm.amdgcn.ballot.i64(i1 true)
; CHECK: header:
; CHECK-NOT: @llvm.amdgcn
; CHECK: after:
; CHECK: @llvm.amdgcn.ballot.i64(i1 %
define void @f(ptr addrspace(1) %out, i32 %own) {
entry:
  call void @llvm.instrprof.increment(ptr @__profn_f, i64 7, i32 1, i32 0)
  br label %header
header:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %more = icmp ult i32 %i, 1000
  br i1 %more, label %latch, label %after
latch:
  store volatile i32 %i, ptr addrspace(1) %out
  %next = add i32 %i, 1
  br label %header, !llvm.loop !0
after:
  switch i32 %own, label %done [ i32 1, label %rare
                                 i32 2, label %rare ]
rare:
  store i32 0, ptr addrspace(1) %out
  br label %done
done:
  ret void
}

!0 = distinct !{!0}
