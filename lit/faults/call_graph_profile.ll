; The compiler and then the linker run the pass, which gives the module one flag twice.
; DEFINE: %{twice} = %gfx942 -passes=cg-profile,cg-profile,verify %s
; RUN: %opt %{twice} | FileCheck %s --implicit-check-not='CG Profile'
; RUN: not --crash opt -disable-output %{twice} 2>&1 | FileCheck %s --check-prefix=STOCK

; STOCK: module flag identifiers must be unique

define void @callee() {
  ret void
}

; CHECK: define void @caller()
define void @caller() !prof !0 {
  call void @callee()
  ret void
}

!0 = !{!"function_entry_count", i64 1000}
