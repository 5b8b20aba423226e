# A user's project: kernels in a shared and a static library, and tests of them.
cmake_minimum_required(VERSION 3.21)
project(sample LANGUAGES CXX HIP)
enable_testing()

add_compile_options(-Werror "$<$<COMPILE_LANGUAGE:HIP>:-nogpuinc;-DGPU_BARE>")
add_link_options(-Werror)
include_directories(../include)

add_library(shared SHARED ../cli/other.hip)
add_library(static STATIC ../cli/other.hip)
add_executable(app ../cli/main.hip)
target_link_libraries(app shared)
add_executable(caller caller.cpp)
target_link_libraries(caller static)
add_test(NAME app COMMAND app)
add_test(NAME caller COMMAND caller)

if(MODE)
  find_package(gpupgo 0.1 REQUIRED)
  gpupgo_instrument(shared static ${MODE})
  gpupgo_instrument(app ${MODE})
  add_custom_target(coverage COMMAND gpupgo::gpupgo report raw -o report.txt)
endif()
