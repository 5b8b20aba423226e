; Each function's bitmap follows the one before, in whole bytes.
; RUN: %opt %gfx942 -passes=gpupgo-lower %s | FileCheck %s --implicit-check-not=instrprof
; RUN: %opt %gfx942 -passes=gpupgo %s | FileCheck %s --check-prefix=DEFINED

@__profn_f = private constant [1 x i8] c"f"
@__profn_g = private constant [1 x i8] c"g"

; 9 bits and 20 bits are 2 and 3 bytes, which take two words.
; CHECK: @__llvm_offload_prf_{{.*}} @__gpupgo_bitmaps_{{[0-9a-f]+}}, i64 5,
; CHECK: @__gpupgo_bitmaps_{{.*}} global [2 x i32] zeroinitializer

define void @f() {
  call void @llvm.instrprof.mcdc.parameters(ptr @__profn_f, i64 7, i32 9)
  call void @llvm.instrprof.increment(ptr @__profn_f, i64 7, i32 1, i32 0)
  ret void
}

; CHECK-LABEL: @g(
; CHECK: [[VECTOR:%.*]] = load i32, ptr %vector
; CHECK-NEXT: [[BIT:%.*]] = add i32 [[VECTOR]], 19
; CHECK-NEXT: call void @__gpupgo_set_bit(ptr addrspace(1) @__gpupgo_bitmaps_{{.*}}, i32 [[BIT]])
; DEFINED-LABEL: @g(
; DEFINED: load i32, ptr addrspace(1)
; DEFINED: atomicrmw or {{.*}} syncscope("agent") monotonic
define void @g(ptr %vector) {
  call void @llvm.instrprof.increment(ptr @__profn_g, i64 7, i32 1, i32 0)
  call void @llvm.instrprof.mcdc.parameters(ptr @__profn_g, i64 7, i32 20)
  call void @llvm.instrprof.mcdc.tvbitmap.update(ptr @__profn_g, i64 7, i32 3, ptr %vector)
  ret void
}
