; StructurizeCFG hoists the extension, which is free, and lanes that come by one of its two ways lose it.
; RUN: %launch plugin gfx942 %s -O2 | FileCheck %s
; RUN: %if llvm22 %{ %launch stock gfx942 %s -O2 > %t.wrong && not FileCheck %s < %t.wrong %}

; Sinking would undo the workaround, so that comes after it.
; RUN: %if llvm22 %{ clang --target=amdgcn-amd-amdhsa -mcpu=gfx942 -nogpulib -O2 -Wno-override-module \
; RUN:   -fpass-plugin=%front-door -mllvm -debug-pass=Structure -S %s -o %t 2>&1 | FileCheck %s --check-prefix=ORDER %}
; ORDER: gpupgo: keep free instructions in place
; ORDER-NOT: sinking
; ORDER: Structurize control flow

; Even lanes go straight to `free`, and so does lane 7 in the end.
; CHECK: lanes: 100 2 102 3 104 2 106 107
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr i32, ptr addrspace(1) %out, i32 %lane
  %mine = add i32 %lane, 100
  store volatile i32 %mine, ptr addrspace(1) %own
  %bit0 = and i32 %lane, 1
  %has0 = icmp ne i32 %bit0, 0
  br i1 %has0, label %second, label %free
second:
  store volatile i32 1, ptr addrspace(1) %own
  %bit1 = and i32 %lane, 2
  %has1 = icmp ne i32 %bit1, 0
  br i1 %has1, label %third, label %join
third:
  store volatile i32 2, ptr addrspace(1) %own
  %bit2 = and i32 %lane, 4
  %has2 = icmp ne i32 %bit2, 0
  br i1 %has2, label %free, label %join
free:
  store volatile i32 3, ptr addrspace(1) %own
  %wide = zext i32 %mine to i64
  br label %join
join:
  %value = phi i64 [ 2, %second ], [ 3, %third ], [ %wide, %free ]
  %narrow = trunc i64 %value to i32
  store volatile i32 %narrow, ptr addrspace(1) %own
  ret void
}
