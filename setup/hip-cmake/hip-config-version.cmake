# The version is the library's, which CMake's HIP language already states.
include("${CMAKE_CURRENT_LIST_DIR}/../hip-lang/hip-lang-config-version.cmake")
