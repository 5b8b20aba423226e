# find_package(gpupgo) gives:
#
#   gpupgo_instrument(<target>... [COVERAGE] [MCDC] [GENERATE] [DIVERGENCE] [MEMORY] [USE <dir>])
#   gpupgo::gpupgo, the command
#
# The command chooses the flags, so that they are those of `gpupgo flags`.

if(CMAKE_VERSION VERSION_LESS 3.18)
  set(gpupgo_FOUND FALSE)
  set(gpupgo_NOT_FOUND_MESSAGE "gpupgo needs CMake 3.18 or later")
  return()
endif()

# An installation's, a checkout's, and failing those the one on PATH.
find_program(gpupgo_EXECUTABLE gpupgo NO_DEFAULT_PATH
  PATHS "${CMAKE_CURRENT_LIST_DIR}/../../../bin" "${CMAKE_CURRENT_LIST_DIR}/../..")
find_program(gpupgo_EXECUTABLE gpupgo)
if(NOT gpupgo_EXECUTABLE)
  set(gpupgo_FOUND FALSE)
  set(gpupgo_NOT_FOUND_MESSAGE "the gpupgo command is not on PATH; set gpupgo_EXECUTABLE")
  return()
endif()

cmake_policy(PUSH)
cmake_policy(VERSION 3.18)

if(NOT TARGET gpupgo::gpupgo)
  add_executable(gpupgo::gpupgo IMPORTED)
  set_target_properties(gpupgo::gpupgo PROPERTIES IMPORTED_LOCATION "${gpupgo_EXECUTABLE}")
endif()

# One option, so that CMake neither reorders its words nor drops those that repeat.
function(_gpupgo_flags result)
  execute_process(COMMAND "${gpupgo_EXECUTABLE}" flags ${ARGN}
    RESULT_VARIABLE status OUTPUT_VARIABLE flags ERROR_VARIABLE messages
    OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_STRIP_TRAILING_WHITESPACE)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "gpupgo_instrument: ${gpupgo_EXECUTABLE} failed (${status}):\n${messages}")
  elseif(messages AND NOT "--link" IN_LIST ARGN)
    message(STATUS "${messages}")
  endif()
  set(${result} "SHELL:--start-no-unused-arguments ${flags} --end-no-unused-arguments" PARENT_SCOPE)
endfunction()

function(gpupgo_instrument)
  cmake_parse_arguments(PARSE_ARGV 0 arg "COVERAGE;MCDC;GENERATE;DIVERGENCE;MEMORY" "USE" "")
  if(NOT arg_UNPARSED_ARGUMENTS OR arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR
      "usage: gpupgo_instrument(<target>... [COVERAGE] [MCDC] [GENERATE] [DIVERGENCE] [MEMORY] [USE <dir>])")
  endif()

  set(configs "${CMAKE_BINARY_DIR}/CMakeFiles/gpupgo")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${gpupgo_EXECUTABLE}")
  set(mode "")
  set(extra "")
  if(arg_COVERAGE OR arg_MCDC OR NOT (arg_GENERATE OR DEFINED arg_USE))
    list(APPEND mode --coverage)
  endif()
  if(arg_GENERATE)
    list(APPEND mode --generate)
  endif()
  if(arg_DIVERGENCE)
    list(APPEND mode --divergence)
  endif()
  if(arg_MEMORY)
    list(APPEND mode --memory)
  endif()
  if(arg_MCDC)
    # The driver drops its own flag for NVPTX, and sccache refuses -Xclang.
    file(CONFIGURE OUTPUT "${configs}/mcdc.cfg" CONTENT "-fcoverage-mcdc -Xclang -fcoverage-mcdc\n")
    set(extra "--config=${configs}/mcdc.cfg")
  endif()
  if(DEFINED arg_USE)
    get_filename_component(directory "${arg_USE}" ABSOLUTE)
    list(APPEND mode --use "${directory}")
    file(GLOB profiles CONFIGURE_DEPENDS "${directory}/*.profdata*")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${profiles})
  endif()

  set(compile "")
  set(link "")
  foreach(language IN ITEMS C CXX HIP CUDA)
    # CMake goes on with a compiler that it failed to identify. The command then asks that itself.
    if(CMAKE_${language}_COMPILER_ID STREQUAL "Clang"
        OR (CMAKE_${language}_COMPILER_LOADED AND NOT CMAKE_${language}_COMPILER_ID))
      set(request ${mode} --compiler "${CMAKE_${language}_COMPILER}")
      # The file's name changes with the plugin and the profiles, which so rebuild the code.
      _gpupgo_flags(flags ${request} --config-dir "${configs}")
      foreach(option IN LISTS flags extra)
        list(APPEND compile "$<$<COMPILE_LANGUAGE:${language}>:${option}>")
      endforeach()
      _gpupgo_flags(flags ${request} --link)
      list(APPEND link "$<$<LINK_LANGUAGE:${language}>:${flags}>")
    endif()
  endforeach()
  if(NOT compile)
    message(FATAL_ERROR "gpupgo_instrument: no enabled language is compiled by clang; "
      "set CMAKE_HIP_COMPILER, CMAKE_CUDA_COMPILER or CMAKE_CXX_COMPILER to one")
  endif()

  foreach(target IN LISTS arg_UNPARSED_ARGUMENTS)
    if(NOT TARGET "${target}")
      message(FATAL_ERROR "gpupgo_instrument: ${target} is neither a target nor a mode")
    endif()
    get_target_property(type "${target}" TYPE)
    if(type STREQUAL "INTERFACE_LIBRARY")
      target_compile_options("${target}" INTERFACE ${compile})
    else()
      target_compile_options("${target}" PRIVATE ${compile})
    endif()
    # These are not linked, so whatever links them needs the runtime.
    if(type MATCHES "^(STATIC|OBJECT|INTERFACE)_LIBRARY$")
      target_link_options("${target}" INTERFACE ${link})
    else()
      target_link_options("${target}" PRIVATE ${link})
    endif()
  endforeach()
endfunction()

cmake_policy(POP)
