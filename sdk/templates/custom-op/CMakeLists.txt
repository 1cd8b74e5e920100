cmake_minimum_required(VERSION 3.16)
project(example CXX)

find_package(Hexrun REQUIRED)
add_library(example MODULE example.cpp)
target_compile_features(example PRIVATE cxx_std_20)
target_link_libraries(example PRIVATE Hexrun::plugin)
set_target_properties(example PROPERTIES PREFIX "" CXX_VISIBILITY_PRESET hidden)
install(TARGETS example DESTINATION "${Hexrun_PLUGIN_DIR}")
