; LLVM 22's StructurizeCFG would hoist the extension, and give the phi a wrong value on one path.
; REQUIRES: llvm22
; DEFINE: %{llc} = llc -load-pass-plugin=%front-door %gfx942 -stop-after=structurizecfg -o -
; RUN: %{llc} %s | FileCheck %s --check-prefix=KEPT
; A module that does not count is compiled as without the plugin.
; RUN: grep -v offload_prf %s | %{llc} | FileCheck %s --check-prefix=HOISTED
; RUN: clang --target=amdgcn-amd-amdhsa -mcpu=gfx942 -nogpulib -O2 -Wno-override-module -fpass-plugin=%front-door \
; RUN:   -mllvm -debug-pass=Structure -S %s -o %t 2>&1 | FileCheck %s --check-prefix=CLANG

; CLANG: gpupgo: keep free instructions in place
; CLANG-NOT: sinking
; CLANG: Structurize control flow

@__llvm_offload_prf_0 = protected addrspace(1) constant i64 0

; KEPT: {{^ *}}free:
; KEPT-NEXT: [[WIDE:%.*]] = zext i32 %lane to i64
; KEPT: freeze i64 [[WIDE]]
; HOISTED: {{^ *}}free:
; HOISTED-NEXT: store
define amdgpu_kernel void @f(ptr addrspace(1) %data) {
entry:
  %lane = load volatile i32, ptr addrspace(1) %data
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %low = icmp ult i32 %id, 20
  br i1 %low, label %inner, label %other
inner:
  %lower = icmp ult i32 %id, 10
  br i1 %lower, label %free, label %loads
loads:
  %loaded = load volatile i64, ptr addrspace(1) %data
  br label %join
free:
  %wide = zext i32 %lane to i64
  store volatile i64 %wide, ptr addrspace(1) %data
  br label %join
other:
  store volatile i32 1, ptr addrspace(1) %data
  br label %join
join:
  %value = phi i64 [ %loaded, %loads ], [ %wide, %free ], [ 7, %other ]
  store volatile i64 %value, ptr addrspace(1) %data
  ret void
}
