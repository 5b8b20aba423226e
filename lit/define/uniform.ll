; LLVM's own lowering gives the helper a second counter, for what full waves add.
; RUN: %opt %gfx942 -passes=gpupgo-define %s | FileCheck %s -DSIZE=64
; RUN: %opt %gfx1100 -passes=gpupgo-define %s | FileCheck %s -DSIZE=32
; RUN: %if llvm24 %{ %opt -mtriple=amdgpu11.00-amd-amdhsa -passes=gpupgo-define %s | FileCheck %s -DSIZE=32 %}

@all = addrspace(1) global i64 0
@full = addrspace(1) global i64 0

declare void @__llvm_profile_instrument_gpu(ptr, ptr, i64)

; CHECK-LABEL: define amdgpu_kernel void @kernel(
; CHECK: [[LANES:%.*]] = call {{.*}} @llvm.ctpop
; CHECK: icmp eq {{.*}}, [[SIZE]]
; CHECK: uniform{{.*}}:
; CHECK: @full
; CHECK: atomicrmw add
; CHECK: @all
; CHECK: atomicrmw add
define amdgpu_kernel void @kernel() {
  call void @__llvm_profile_instrument_gpu(ptr addrspacecast (ptr addrspace(1) @all to ptr),
                                           ptr addrspacecast (ptr addrspace(1) @full to ptr), i64 1)
  ret void
}
