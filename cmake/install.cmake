# Installs the library into the Python package, or as a package for find_package(isoboost).
if(SKBUILD)
  install(TARGETS isoboost LIBRARY DESTINATION isoboost RUNTIME DESTINATION isoboost)
  return()
endif()

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/isoboost)

install(TARGETS isoboost EXPORT isoboost INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS isoboost_xgboost EXPORT isoboost
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/isoboost)
install(DIRECTORY include/isoboost TYPE INCLUDE)
if(UNIX)
  # In a folder of our own, so that it cannot overwrite an XGBoost under the same prefix.
  set(stand_in ${PROJECT_BINARY_DIR}/to_install/libxgboost${CMAKE_SHARED_LIBRARY_SUFFIX})
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/to_install)
  file(CREATE_LINK ../libisoboost${CMAKE_SHARED_LIBRARY_SUFFIX} ${stand_in} SYMBOLIC)
  install(FILES ${stand_in} DESTINATION ${CMAKE_INSTALL_LIBDIR}/isoboost)
endif()
# The library has no dependency to find, so the exported target is the whole configuration.
install(EXPORT isoboost NAMESPACE isoboost:: FILE isoboostConfig.cmake
  DESTINATION ${package_folder})
write_basic_package_version_file(isoboostConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/isoboostConfigVersion.cmake DESTINATION ${package_folder})
