; All lanes share `iteration` within the loop, but each leaves with that of its own last iteration. The select
; copies it to a vector register. The use after the loop takes that copy, which is then folded away.
; RUN: %launch plugin gfx942 %s -O2 | FileCheck %s
; RUN: %if llvm22 %{ %launch stock gfx942 %s -O2 > %t.wrong && not FileCheck %s < %t.wrong %}

; Lane n leaves on iteration n, but the first does not enter.
; CHECK: lanes: 99 1 2 3 4 5 6 7
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr i32, ptr addrspace(1) %out, i32 %lane
  %odd = trunc i32 %lane to i1
  %first = icmp eq i32 %lane, 0
  br i1 %first, label %exit, label %loop
loop:
  %iteration = phi i32 [ 0, %entry ], [ %next, %loop ]
  %chosen = select i1 %odd, i32 40, i32 %iteration
  store volatile i32 %chosen, ptr addrspace(1) %own
  %next = add i32 %iteration, 1
  %again = icmp ult i32 %iteration, %lane
  br i1 %again, label %loop, label %exit
exit:
  %last = phi i32 [ 99, %entry ], [ %iteration, %loop ]
  store volatile i32 %last, ptr addrspace(1) %own
  ret void
}
