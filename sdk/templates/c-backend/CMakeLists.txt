cmake_minimum_required(VERSION 3.16)
project(tiny C)

find_package(Hexrun REQUIRED)
add_library(tiny MODULE tiny.c)
target_compile_features(tiny PRIVATE c_std_99)
target_link_libraries(tiny PRIVATE Hexrun::plugin)
set_target_properties(tiny PROPERTIES PREFIX "" C_VISIBILITY_PRESET hidden)
install(TARGETS tiny DESTINATION "${Hexrun_PLUGIN_DIR}")
