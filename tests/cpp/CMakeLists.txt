find_package(GTest REQUIRED)

file(GLOB test_sources CONFIGURE_DEPENDS *.cpp)
add_executable(isoboost_tests ${test_sources})
target_link_libraries(isoboost_tests PRIVATE isoboost_core isoboost GTest::gtest_main)
# The oracles are plain loops on small data; optimising them further only slows the build.
target_compile_options(isoboost_tests PRIVATE -O1)
add_test(NAME core COMMAND isoboost_tests)
