cmake_minimum_required(VERSION 3.24)
project(train_from_cpp LANGUAGES CXX)

find_package(isoboost 0.1 REQUIRED)
add_executable(train train.cpp)
target_compile_features(train PRIVATE cxx_std_17)
target_link_libraries(train PRIVATE isoboost::isoboost)
