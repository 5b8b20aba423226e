; What was inferred about a function before it counted is withdrawn, from its callers too.
; RUN: %opt %gfx942 -passes=gpupgo-lower,gpupgo-define %s | FileCheck %s

; A later optimiser, such as the linker's, neither drops nor joins the calls.
; RUN: %opt %gfx942 -passes='gpupgo-lower,gpupgo-define,cgscc(function-attrs),function(early-cse,adce)' %s \
; RUN:   | FileCheck %s --check-prefix=LATER
; LATER-LABEL: @caller(
; LATER-NEXT: call void @f()

@__profn_f = private constant [1 x i8] c"f"
@__profn_late_alloca = private constant [11 x i8] c"late_alloca"

; CHECK: define void @f() #[[CORRECTED:[0-9]+]]
define void @f() #0 {
  call void @llvm.instrprof.increment(ptr @__profn_f, i64 7, i32 1, i32 0)
  ret void
}

; CHECK: define amdgpu_kernel void @caller() #[[CORRECTED]]
; CHECK-NEXT: call void @f(){{$}}
define amdgpu_kernel void @caller() #0 {
  call void @f() memory(none)
  ret void
}

; CHECK: define void @bystander() #[[KEPT:[0-9]+]]
define void @bystander() #0 {
  ret void
}

; An alloca past a split would become dynamic.
; CHECK-LABEL: @late_alloca(
; CHECK-NEXT: alloca i32
define void @late_alloca() {
  call void @llvm.instrprof.increment(ptr @__profn_late_alloca, i64 7, i32 1, i32 0)
  %local = alloca i32, addrspace(5)
  store volatile i32 0, ptr addrspace(5) %local
  ret void
}

; CHECK: attributes #[[CORRECTED]] = { convergent nounwind willreturn memory(inaccessiblemem: readwrite) "amdgpu-no-heap-ptr" "target-cpu"="gfx942" }
; CHECK: attributes #[[KEPT]] = { nounwind willreturn memory(none) "amdgpu-no-heap-ptr" "amdgpu-no-workgroup-id-y"
attributes #0 = { nounwind willreturn memory(none) "amdgpu-no-heap-ptr" "amdgpu-no-workgroup-id-y" }
