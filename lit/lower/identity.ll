; With a coverage mapping, a function's identity takes the place of clang's hash, and tells its
; record and its counters from those of a namesake. Counter 0 is added to only once.
; RUN: %opt -mtriple=x86_64-linux-gnu -passes=gpupgo-lower,gpupgo-lower %s | FileCheck %s

$__covrec_9D0E7A4C2A6B7F03u = comdat any

; CHECK: @__covrec_9D0E7A4C2A6B7F03u.[[#%x,ID:]] =
; CHECK-SAME: <{ i64 -7129627549935922045, i32 9, i64 [[#%u,ID]],
; CHECK-SAME: comdat{{$}}
@__covrec_9D0E7A4C2A6B7F03u = linkonce_odr hidden constant <{ i64, i32, i64, i64, [9 x i8] }>
  <{ i64 -7129627549935922045, i32 9, i64 7, i64 0, [9 x i8] c"\01\01\00\01\01\03\0C\04\02" }>,
  section "__llvm_covfun", comdat
@__llvm_coverage_mapping = private constant { { i32, i32, i32, i32 }, [15 x i8] }
  { { i32, i32, i32, i32 } { i32 0, i32 15, i32 0, i32 6 }, [15 x i8] c"\02\0C\00\07/absent\03k.c" },
  section "__llvm_covmap"

; CHECK: @__profn__Z1kv.[[#%x,ID]] = private constant [5 x i8] c"_Z1kv"
@__profn__Z1kv = weak hidden constant [5 x i8] c"_Z1kv"

; CHECK: @__gpupgo_identities = private constant {{.*}} c"gpupgo.identities [[#%x,ID]],7,"
; CHECK: @__llvm_coverage_names = internal constant [2 x ptr] [ptr @__gpupgo_identities, ptr @__gpupgo_unit]

; CHECK: define weak void @_Z1kv()
; CHECK-NEXT: increment(ptr @__profn__Z1kv.[[#%x,ID]], i64 [[#%u,ID]], i32 2, i32 0)
; CHECK-NEXT: increment(ptr @__profn__Z1kv.[[#%x,ID]], i64 [[#%u,ID]], i32 2, i32 1)
; CHECK-NEXT: ret void
define weak void @_Z1kv() {
  call void @llvm.instrprof.increment(ptr @__profn__Z1kv, i64 7, i32 2, i32 0)
  call void @llvm.instrprof.increment.step(ptr @__profn__Z1kv, i64 7, i32 2, i32 0, i64 1)
  call void @llvm.instrprof.increment(ptr @__profn__Z1kv, i64 7, i32 2, i32 1)
  ret void
}
