cmake_minimum_required(VERSION 3.24)
project(train_with_xgboosts_api LANGUAGES C)

find_package(isoboost 0.1 REQUIRED)
add_executable(train train.c)
target_link_libraries(train PRIVATE isoboost::xgboost)
