# Most of a compiler's time goes on the standard library and CUB, which a folder then reads once.
# So a name that is private to a file must be unique in its folder.
function(compile_by_folder target)
  if(NOT ISOBOOST_UNITY)
    return()
  endif()
  # Relative paths let ccache share the objects between checkouts.
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ON UNITY_BUILD_MODE GROUP UNITY_BUILD_RELOCATABLE ON)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME name)
    # The static analyser enters included sources only from a file that is named like this.
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP UnifiedSource_${name})
  endforeach()
endfunction()
