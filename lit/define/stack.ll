; A module asks the runtime for more stack just if it may count in a recursion.
; DEFINE: %{count} = %opt %sm_90 -passes=gpupgo-lower,gpupgo-define
; RUN: sed s/CALLEE/@counted/ %s | %{count} | FileCheck %s
; RUN: sed s/CALLEE/@elsewhere/ %s | %{count} | FileCheck %s
; RUN: sed 's/CALLEE/%%pointer/; s/ptr null/ptr @counted/' %s | %{count} | FileCheck %s
; RUN: sed s/CALLEE/%%pointer/ %s | %{count} | FileCheck %s --check-prefix=NONE
; RUN: sed s/CALLEE/@free/ %s | %{count} | FileCheck %s --check-prefix=NONE
; RUN: sed s/CALLEE/@uncounted/ %s | %{count} | FileCheck %s --check-prefix=NONE

; CHECK: @__gpupgo_stack_times_4 = weak_odr protected addrspace(1) global
; NONE-NOT: stack_times

@__profn_counted = private constant [7 x i8] c"counted"
@target = global ptr null

declare void @elsewhere(ptr)
declare void @free(ptr)

define void @uncounted(ptr %pointer) {
  call void @uncounted(ptr %pointer)
  ret void
}

define void @counted(ptr %pointer) {
  call void @llvm.instrprof.increment(ptr @__profn_counted, i64 7, i32 1, i32 0)
  call void CALLEE(ptr %pointer)
  ret void
}
