cmake_minimum_required(VERSION 3.24)
project(train_from_c LANGUAGES C)

find_package(isoboost 0.1 REQUIRED)
add_executable(train train.c)
target_link_libraries(train PRIVATE isoboost::isoboost)
