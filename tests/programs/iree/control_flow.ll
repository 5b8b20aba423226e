; Takes the place of the kernel of elementwise.mlir, for 1000 elements, with the code that IREE's
; own kernels seldom have. WORKGROUP stands for the size of a workgroup.

%pair = type { float, i32 }

declare i32 @llvm.amdgcn.workgroup.id.x()
declare i32 @llvm.amdgcn.workitem.id.x()

; Returns the value, and the index modulo 7.
define internal %pair @"odd name"(float %value, i32 %index) {
  %kept = alloca float, addrspace(5)
  store float %value, ptr addrspace(5) %kept
  %trips = urem i32 %index, 7
  %kind = urem i32 %index, 5
  switch i32 %kind, label %default [
    i32 0, label %multiple
    i32 1, label %next
    i32 2, label %next
  ]
multiple:
  %loaded = load volatile float, ptr addrspace(5) %kept
  %first = insertvalue %pair poison, float %loaded, 0
  %both = insertvalue %pair %first, i32 %trips, 1
  ret %pair %both
next:
  store volatile float %value, ptr addrspace(5) %kept
  br label %default
default:
  %start = phi %pair [ { float 1.5, i32 2 }, %0 ], [ zeroinitializer, %next ]
  fence syncscope("wavefront") release
  %half = insertvalue %pair %start, float %value, 0
  %whole = insertvalue %pair %half, i32 %trips, 1
  ret %pair %whole
}

; Without its counters, it would touch no memory.
define internal float @product(float %a, float %b) {
  %product = fmul float %a, %b
  ret float %product
}

define amdgpu_kernel void @main_dispatch_0_elementwise_D_f32(ptr addrspace(1) %a, ptr addrspace(1) %b,
    ptr addrspace(1) %out, i32 %0, i32 %1, i32 %2, i32 %3) nounwind {
entry:
  %copies = alloca [8 x float], addrspace(5)
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %base = mul i32 %group, WORKGROUP
  %index = add i32 %base, %lane
  %is_inside = icmp ult i32 %index, 1000
  br i1 %is_inside, label %inside, label %done
inside:
  %a.at = getelementptr float, ptr addrspace(1) %a, i32 %index
  %b.at = getelementptr float, ptr addrspace(1) %b, i32 %index
  %x = load float, ptr addrspace(1) %a.at
  %y = load float, ptr addrspace(1) %b.at
  %result = call %pair @"odd name"(float %x, i32 %index) noinline
  %same = extractvalue %pair %result, 0
  %last = extractvalue %pair %result, 1
  br label %loop
loop:
  %trip = phi i32 [ 0, %inside ], [ %next, %loop ]
  %copy = phi ptr addrspace(5) [ %copies, %inside ], [ %after, %loop ]
  %before = phi nsz float [ 2.5, %inside ], [ %read, %loop ]
  store volatile float %before, ptr addrspace(5) %copy
  store volatile float %same, ptr addrspace(5) %copy
  %read = load volatile float, ptr addrspace(5) %copy
  call void asm sideeffect "; a comment with %percent, (brackets and a \22quote", ""()
  %after = getelementptr float, ptr addrspace(5) %copy, i32 1
  %next = add i32 %trip, 1
  %again = icmp ult i32 %trip, %last
  br i1 %again, label %loop, label %finish, !llvm.loop !0
finish:
  %product = call float @product(float %read, float %y) noinline
  %sum = fadd float %product, %x
  %out.at = getelementptr float, ptr addrspace(1) %out, i32 %index
  store float %sum, ptr addrspace(1) %out.at
  br label %done
done:
  ret void
}

!0 = distinct !{!0, !{!"llvm.loop.unroll.disable"}}
