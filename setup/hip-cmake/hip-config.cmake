# find_package(hip) for set-up's ROCm. It gives the targets and variables that ROCm's libraries use.

get_filename_component(HIP_PACKAGE_PREFIX_DIR "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

set(HIP_PLATFORM amd)
set(HIP_COMPILER clang)
set(HIP_RUNTIME rocclr)
set(HIP_CXX_COMPILER "${CMAKE_CXX_COMPILER}")
foreach(_hip IN ITEMS hip HIP)
  set(${_hip}_INCLUDE_DIR "${HIP_PACKAGE_PREFIX_DIR}/include")
  set(${_hip}_INCLUDE_DIRS "${HIP_PACKAGE_PREFIX_DIR}/include")
  set(${_hip}_LIB_INSTALL_DIR "${HIP_PACKAGE_PREFIX_DIR}/lib")
  set(${_hip}_LIBRARIES hip::host hip::device)
endforeach()

if(TARGET hip::device)
  return()
endif()
include("${CMAKE_CURRENT_LIST_DIR}/hip-targets.cmake")

# Clang does not lie in this ROCm, and so must be told of it.
set(_hip_flags "--rocm-path=${HIP_PACKAGE_PREFIX_DIR}")
if(NOT GPU_TARGETS)
  set(GPU_TARGETS ${AMDGPU_TARGETS})
endif()
foreach(_hip IN LISTS GPU_TARGETS)
  list(APPEND _hip_flags "--offload-arch=${_hip}")
endforeach()

# HIP needs the C++ library that lies beside it, which may be newer than the compiler's.
set_target_properties(hip::host PROPERTIES
  INTERFACE_COMPILE_DEFINITIONS __HIP_PLATFORM_AMD__=1
  INTERFACE_LINK_DIRECTORIES "${HIP_PACKAGE_PREFIX_DIR}/lib")
set_target_properties(hip::device PROPERTIES
  INTERFACE_COMPILE_OPTIONS "$<$<COMPILE_LANGUAGE:CXX>:-xhip;${_hip_flags}>"
  INTERFACE_LINK_OPTIONS "$<$<LINK_LANGUAGE:CXX>:--hip-link;${_hip_flags}>")
