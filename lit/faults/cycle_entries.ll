; The branch in `again` leads to both entries. FixIrreducible moves one edge, and the values of both.
; RUN: %launch plugin gfx1100 %s -O1 | FileCheck %s
; RUN: %if !llvm19 %{ %launch stock gfx1100 %s -O1 > %t.wrong && not FileCheck %s < %t.wrong %}

; Each lane passes three entries in all, the two in turn. The first adds 1, and the second 10.
; CHECK: lanes: 112 221 112 221 112 221 112 221
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr i32, ptr addrspace(1) %out, i32 %lane
  %odd = trunc i32 %lane to i1
  br i1 %odd, label %second, label %first
first:
  %a = phi i32 [ 100, %entry ], [ %sum, %again ]
  %a.more = add i32 %a, 1
  br label %test
second:
  %b = phi i32 [ 200, %entry ], [ %sum, %again ]
  %b.more = add i32 %b, 10
  br label %test
test:
  %sum = phi i32 [ %a.more, %first ], [ %b.more, %second ]
  %was.first = phi i1 [ true, %first ], [ false, %second ]
  %before = load volatile i32, ptr addrspace(1) %own
  %iterations = add i32 %before, 1
  store volatile i32 %iterations, ptr addrspace(1) %own
  %done = icmp uge i32 %iterations, 3
  br i1 %done, label %exit, label %again
again:
  br i1 %was.first, label %second, label %first
exit:
  store i32 %sum, ptr addrspace(1) %own
  ret void
}
