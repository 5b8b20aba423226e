; Every way out of a function keeps its counts.
; RUN: %opt %gfx942 -passes=gpupgo-lower,gpupgo-promote %s | FileCheck %s

@__profn_returns = private constant [7 x i8] c"returns"
@__profn_ends = private constant [4 x i8] c"ends"
@__profn_unseen = private constant [6 x i8] c"unseen"
@__profn_tail = private constant [4 x i8] c"tail"

; Two returns become one, with one flush. `unreachable` gets none.
; CHECK-LABEL: @returns(
; CHECK: never:
; CHECK-NEXT: unreachable
; CHECK: gpupgo.return:
; CHECK: [[RESULT:%.*]] = phi i32 [ 1, %one ], [ 2, %two ]
; CHECK: call void @__gpupgo_flush
; CHECK: ret i32 [[RESULT]]
define i32 @returns(i32 %which) {
entry:
  call void @llvm.instrprof.increment(ptr @__profn_returns, i64 7, i32 2, i32 0)
  switch i32 %which, label %never [ i32 1, label %one
                                    i32 2, label %two ]
one:
  call void @llvm.instrprof.increment(ptr @__profn_returns, i64 7, i32 2, i32 1)
  ret i32 1
two:
  ret i32 2
never:
  unreachable
}

define void @end_wave() {
  call void @llvm.amdgcn.endpgm()
  unreachable
}

define void @may_end_wave(i1 %end) {
  br i1 %end, label %yes, label %no
yes:
  call void @end_wave()
  br label %no
no:
  ret void
}

; The loop is promoted, and flushed before the call. Nothing is merged across the call.
; CHECK-LABEL: @ends(
; CHECK: loop:
; CHECK-NOT: call
; CHECK: exit:
; CHECK: call void @__llvm_profile_instrument_gpu(
; CHECK: call void @__gpupgo_flush
; CHECK: call void @may_end_wave(
; CHECK-NEXT: call void @__llvm_profile_instrument_gpu(
define amdgpu_kernel void @ends(ptr %data, i1 %end) {
entry:
  br label %loop
loop:
  call void @llvm.instrprof.increment(ptr @__profn_ends, i64 7, i32 3, i32 0)
  %again = load volatile i1, ptr %data
  br i1 %again, label %loop, label %exit
exit:
  call void @llvm.instrprof.increment(ptr @__profn_ends, i64 7, i32 3, i32 1)
  call void @may_end_wave(i1 %end)
  call void @llvm.instrprof.increment(ptr @__profn_ends, i64 7, i32 3, i32 2)
  ret void
}

declare void @elsewhere()

; Code that the module does not have may end the wave too, and so may inline assembly.
; CHECK-LABEL: @unseen(
; CHECK-COUNT-4: call void @__llvm_profile_instrument_gpu(
define amdgpu_kernel void @unseen(ptr %callee) {
  call void @llvm.instrprof.increment(ptr @__profn_unseen, i64 7, i32 4, i32 0)
  call void @elsewhere()
  call void @llvm.instrprof.increment(ptr @__profn_unseen, i64 7, i32 4, i32 1)
  call void %callee()
  call void @llvm.instrprof.increment(ptr @__profn_unseen, i64 7, i32 4, i32 2)
  call void asm sideeffect "s_endpgm", ""()
  call void @llvm.instrprof.increment(ptr @__profn_unseen, i64 7, i32 4, i32 3)
  ret void
}

; CHECK-LABEL: @tail(
; CHECK: musttail call i32 @returns(
; CHECK-NEXT: ret i32
define i32 @tail(i32 %which) {
  call void @llvm.instrprof.increment(ptr @__profn_tail, i64 7, i32 2, i32 0)
  %step = zext i32 %which to i64
  call void @llvm.instrprof.increment.step(ptr @__profn_tail, i64 7, i32 2, i32 1, i64 %step)
  %result = musttail call i32 @returns(i32 %which)
  ret i32 %result
}
