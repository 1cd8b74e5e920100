fuzz_libraries = [conform_cases, server_routes, core_internals, protozero]
fuzz_targets = declare_dependency(
  dependencies: fuzz_libraries,
  sources: test_heap,
  link_with: static_library(
    'fuzz_targets',
    'mutation.cpp',
    'targets.cpp',
    'targets/deployment.cpp',
    'targets/files.cpp',
    'targets/model.cpp',
    'targets/operator.cpp',
    '../support/test_model.cpp',
    cpp_args: plugins_macro,
    dependencies: fuzz_libraries,
    include_directories: '..',
    override_options: unity + ['optimization=1'],
    build_by_default: false,
  ),
)
test_programs += executable('replay', 'replay.cpp', dependencies: fuzz_targets, build_by_default: false)

if meson.get_compiler('cpp').get_id() == 'clang'
  executable(
    'fuzz',
    'fuzz.cpp',
    dependencies: fuzz_targets,
    link_args: '-fsanitize=fuzzer',
    build_by_default: false,
  )
endif
