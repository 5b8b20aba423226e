; The linker's optimiser folds a test back into its switch, so the usual case is taken out after that.
; RUN: %opt %gfx942 -passes='lto<O2>' %s | FileCheck %s

; CHECK: icmp eq i32 %which, 5
; CHECK: switch i32 %which
; CHECK-NOT: i32 5, label
; CHECK: ]
define amdgpu_kernel void @k(i32 %which, ptr addrspace(1) %out) "gpupgo-by-waves" !prof !0 {
entry:
  switch i32 %which, label %done [ i32 1, label %rare
                                   i32 5, label %usual
                                   i32 9, label %other ], !prof !1
rare:
  store volatile i8 1, ptr addrspace(1) %out
  br label %done
usual:
  store volatile i16 1, ptr addrspace(1) %out
  br label %done
other:
  store volatile i32 1, ptr addrspace(1) %out
  br label %done
done:
  ret void
}

!0 = !{!"function_entry_count", i64 100}
!1 = !{!"branch_weights", i32 3, i32 3, i32 90, i32 4}
