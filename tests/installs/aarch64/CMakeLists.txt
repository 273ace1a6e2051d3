cmake_minimum_required(VERSION 3.24)
project(replay LANGUAGES CXX)

find_package(isoboost REQUIRED)
add_executable(replay replay.cpp)
target_compile_features(replay PRIVATE cxx_std_17)
target_link_libraries(replay PRIVATE isoboost::isoboost)
