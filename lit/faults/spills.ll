; The mask of `odd` is gathered over the loop's iterations. Scalars that are spilled before it fill a vector
; register, so that it goes to one which only the loop writes.
; RUN: %launch plugin gfx1100 %s -O0 | FileCheck %s

; Whether the mask survives its register being undefined is chance, so look at where that is declared.
; DEFINE: %{code} = clang --target=amdgcn-amd-amdhsa -mcpu=gfx1100 -nogpulib -Wno-override-module -O0 -S %s -o -
; RUN: %{code} -fpass-plugin=%front-door | FileCheck %s --check-prefix=BEFORE
; RUN: %if llvm22 %{ %{code} | not FileCheck %s --check-prefix=BEFORE %}
; BEFORE: SGPR spill to VGPR lane
; BEFORE: .LBB0_1:
; BEFORE-NOT: SGPR spill to VGPR lane

@__llvm_offload_prf_1 = protected addrspace(1) constant i64 0

; Lane n leaves on iteration n.
; CHECK: lanes: 4 7 4 7 4 7 4 7
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr i32, ptr addrspace(1) %out, i32 %lane
  %a = call <16 x i32> asm sideeffect "", "=s"()
  %b = call <8 x i32> asm sideeffect "", "=s"()
  %c = call <4 x i32> asm sideeffect "", "=s"()
  %d = call <2 x i32> asm sideeffect "", "=s"()
  br label %loop
loop:
  %iteration = phi i32 [ 0, %entry ], [ %next, %loop ]
  %odd = trunc i32 %iteration to i1
  %next = add i32 %iteration, 1
  %again = icmp ult i32 %iteration, %lane
  br i1 %again, label %loop, label %exit
exit:
  call void asm sideeffect "", "s,s,s,s"(<16 x i32> %a, <8 x i32> %b, <4 x i32> %c, <2 x i32> %d)
  %result = select i1 %odd, i32 7, i32 4
  store i32 %result, ptr addrspace(1) %own
  ret void
}
