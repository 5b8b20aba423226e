; The same passes serve NVPTX, and ptxas takes the result.
; DEFINE: %{generate} = -passes='default<O2>' -pgo-kind=pgo-instr-gen-pipeline %s
; RUN: %opt %sm_90 %{generate} -o %t.ll
; RUN: FileCheck %s --check-prefixes=CHECK,REDUX -DTHREADS=1024 < %t.ll
; RUN: llc %sm_90 %t.ll -o %t.ptx && %ptxas -arch=sm_90 %t.ptx -o %t.cubin
; RUN: FileCheck %s --check-prefix=PTX --implicit-check-not=atom. < %t.ptx
; RUN: env GPUPGO_OPTIONS=max-threads=512 %opt %sm_75 %{generate} -o %t.old.ll
; RUN: FileCheck %s -DTHREADS=512 --implicit-check-not=redux < %t.old.ll
; RUN: llc %sm_75 %t.old.ll -o %t.old.ptx && %ptxas -arch=sm_75 %t.old.ptx -o %t.cubin

; PTX: .visible .global .align 8 .u64 __llvm_offload_prf_[[ID:[0-9a-f]+]][{{[0-9]+}}] = {{.*}} __gpupgo_cells_[[ID]],

; CHECK: define ptx_kernel void @unbounded({{.*}} #[[UNBOUNDED:[0-9]+]]
; Only the first workgroup counts the launch.
; CHECK: @llvm.nvvm.read.ptx.sreg.ctaid.x()
; CHECK-COUNT-2: red.global.add.u64
; REDUX: @llvm.nvvm.bar.warp.sync(i32 -1)
; REDUX: gpupgo.partial{{.*}}:
; CHECK: [[LANES:%.*]] = {{.*}}@llvm.nvvm.activemask()
; ptxas must not take the mask of a collective operation to be the same in all threads.
; CHECK: [[OWN:%.*]] = add {{.*}}, 1{{$}}
; CHECK: [[MEMBERS:%.*]] = or i32 [[LANES]], [[OWN]]
; CHECK: @llvm.nvvm.vote.ballot.sync(i32 [[MEMBERS]],
; REDUX: @llvm.nvvm.redux.sync.add(i32 {{.*}}, i32 [[MEMBERS]])
; A whole warp has a constant mask.
; REDUX: @llvm.nvvm.redux.sync.add(i32 {{.*}}, i32 -1)
; CHECK: red.global.add.u64
define ptx_kernel void @unbounded(ptr addrspace(1) %data) {
entry:
  br label %loop
loop:
  %again = load volatile i1, ptr addrspace(1) %data
  br i1 %again, label %loop, label %exit
exit:
  ret void
}

; CHECK: define ptx_kernel void @bounded({{.*}} #[[BOUNDED:[0-9]+]]
define ptx_kernel void @bounded() "nvvm.maxntid"="128" {
  ret void
}

; A kernel with no bounds of its own must stay fit for the largest launch.
; CHECK: attributes #[[UNBOUNDED]] = {{.*}}"nvvm.maxntid"="[[THREADS]]"
; CHECK: attributes #[[BOUNDED]] = {{.*}}"nvvm.maxntid"="128"
