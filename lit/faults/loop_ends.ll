; The inner loop computes whether the outer one ends, and lanes leave it on different iterations.
; RUN: %launch plugin gfx942 %s -O2 | FileCheck %s
; RUN: %if llvm19 %{ %launch stock gfx942 %s -O2 > %t.wrong && not FileCheck %s < %t.wrong %}

; Lane n counts in steps of n + 1, until it has reached 12.
; CHECK: lanes: 12 12 12 12 15 12 14 16
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr i32, ptr addrspace(1) %out, i32 %lane
  br label %outer
outer:
  %start = phi i32 [ 0, %entry ], [ %count, %latch ]
  br label %inner
inner:
  %iteration = phi i32 [ 0, %outer ], [ %next, %inner ]
  %before = phi i32 [ %start, %outer ], [ %count, %inner ]
  %count = add i32 %before, 1
  %done = icmp uge i32 %count, 12
  %result = select i1 %done, i32 %count, i32 0
  store volatile i32 %result, ptr addrspace(1) %own
  %next = add i32 %iteration, 1
  %again = icmp ult i32 %iteration, %lane
  br i1 %again, label %inner, label %latch
latch:
  br i1 %done, label %exit, label %outer
exit:
  ret void
}
