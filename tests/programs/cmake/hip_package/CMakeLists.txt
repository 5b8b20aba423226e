# A project as ROCm's libraries are: C++ files that hip::device turns into HIP.
cmake_minimum_required(VERSION 3.21)
project(sample LANGUAGES CXX)

find_package(hip REQUIRED CONFIG)
find_package(gpupgo REQUIRED)

set(sources ../../cli/main.hip ../../cli/other.hip)
set_source_files_properties(${sources} PROPERTIES LANGUAGE CXX)
add_executable(app ${sources})
target_compile_options(app PRIVATE -xhip -nogpuinc -DGPU_BARE)
target_include_directories(app PRIVATE ../../include)
target_link_libraries(app hip::device)
gpupgo_instrument(app)
