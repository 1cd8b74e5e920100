cmake_minimum_required(VERSION 3.16)
project(dense CXX)

find_package(Hexrun REQUIRED)
add_library(dense MODULE dense.cpp)
target_compile_features(dense PRIVATE cxx_std_20)
target_link_libraries(dense PRIVATE Hexrun::plugin)
set_target_properties(dense PROPERTIES PREFIX "" CXX_VISIBILITY_PRESET hidden)
install(TARGETS dense DESTINATION "${Hexrun_PLUGIN_DIR}")
