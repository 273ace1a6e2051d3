# Most of a compiler's time goes on the standard library and CUB, so the sources of a group are
# compiled as one file, which reads those once. A name that is private to a file must therefore be
# unique in its group. CMake's own unity builds leave out CUDA before 3.31.
#
# Sets `out` to what must be compiled for the sources that match the patterns after `group`.
function(glob_group out group)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  list(FILTER sources EXCLUDE REGEX "/base/system_[a-z]+\\.cpp$")  # the build takes one, by itself
  if(ISOBOOST_UNITY)
    list(GET sources 0 first)
    cmake_path(GET first EXTENSION LAST_ONLY extension)
    set(includes "")
    foreach(source IN LISTS sources)
      # Relative paths let ccache share the objects between checkouts.
      file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR}/src ${source})
      string(APPEND includes "#include \"${path}\"  // NOLINT(bugprone-suspicious-include)\n")
    endforeach()
    # The static analyser enters included sources only from a file that is named like this.
    set(sources ${CMAKE_CURRENT_BINARY_DIR}/unity/UnifiedSource_${group}${extension})
    file(CONFIGURE OUTPUT ${sources} CONTENT "${includes}")
  endif()
  set(${out} ${sources} PARENT_SCOPE)
endfunction()
