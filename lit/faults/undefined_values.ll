; Loops with several entries and exits, reduced from a random graph. Without the workaround, lanes never leave.
; RUN: %launch plugin gfx1100 %s -O2 | FileCheck %s
; RUN: %if llvm19 %{ %launch stock gfx1100 %s -O2 > %t.wrong && not FileCheck %s < %t.wrong %}

; These come from following the graph for each lane.
; CHECK: lanes: 9 671 711 76 101 126 151 884
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr i32, ptr addrspace(1) %out, i32 %lane
  %start = mul i32 %lane, 5
  call void asm sideeffect "s_mov_b32 s100, 0", ""()
  %entry.bit = and i32 %start, 8
  %entry.takes = icmp ne i32 %entry.bit, 0
  br i1 %entry.takes, label %a, label %b
a:
  %a.iterations = phi i32 [ 0, %entry ], [ %b.next, %b ]
  %a.old = phi i32 [ %start, %entry ], [ %b.sum, %b ]
  %a.times = mul i32 %a.old, 5
  %a.sum = add i32 %a.times, 1
  %a.bit = and i32 %a.sum, 4
  %a.takes = icmp ne i32 %a.bit, 0
  br i1 %a.takes, label %exit, label %d
b:
  %b.iterations = phi i32 [ %d.next, %d ], [ %c.next, %c ], [ 0, %entry ]
  %b.sum = phi i32 [ %d.sum, %d ], [ %c.sum, %c ], [ %start, %entry ]
  ; Ends a wave that would never end.
  call void asm sideeffect "s_add_u32 s100, s100, 1\0As_cmp_gt_u32 s100, 9999\0As_cbranch_scc0 1\0As_endpgm", "~{scc}"()
  %b.next = add i32 %b.iterations, 1
  %b.bit = and i32 %b.next, 1
  %b.wants = icmp ne i32 %b.bit, 0
  %b.may = icmp ult i32 %b.next, 9
  %b.takes = and i1 %b.wants, %b.may
  br i1 %b.takes, label %a, label %c
c:
  %c.times = mul i32 %b.sum, 5
  %c.sum = add i32 %c.times, 3
  call void asm sideeffect "s_add_u32 s100, s100, 1\0As_cmp_gt_u32 s100, 9999\0As_cbranch_scc0 1\0As_endpgm", "~{scc}"()
  %c.next = add i32 %b.next, 1
  %c.bit = and i32 %c.next, 1
  %c.wants = icmp ne i32 %c.bit, 0
  %c.may = icmp ult i32 %c.next, 9
  %c.takes = and i1 %c.wants, %c.may
  br i1 %c.takes, label %b, label %d
d:
  %d.iterations = phi i32 [ %a.iterations, %a ], [ %c.next, %c ]
  %d.old = phi i32 [ %a.sum, %a ], [ %c.sum, %c ]
  %d.times = mul i32 %d.old, 5
  %d.sum = add i32 %d.times, 4
  call void asm sideeffect "s_add_u32 s100, s100, 1\0As_cmp_gt_u32 s100, 9999\0As_cbranch_scc0 1\0As_endpgm", "~{scc}"()
  %d.next = add i32 %d.iterations, 1
  %d.bit = and i32 %d.sum, 2
  %d.wants = icmp ne i32 %d.bit, 0
  %d.may = icmp ult i32 %d.next, 9
  %d.takes = and i1 %d.wants, %d.may
  br i1 %d.takes, label %b, label %exit
exit:
  %sum = phi i32 [ %a.sum, %a ], [ %d.sum, %d ]
  %result = and i32 %sum, 1023
  store i32 %result, ptr addrspace(1) %own
  ret void
}
