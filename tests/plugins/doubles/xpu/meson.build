# A test links each library that it wants into a folder, under the vendor's name.
xpu_runtime_double = shared_library('xpurt', 'runtime.cpp', soversion: '1', build_by_default: false)
test_programs += xpu_runtime_double
foreach name, flags : {'older': [], 'later': ['-DLATER'], 'lacking': ['-DLATER', '-DWITHOUT_SOFTMAX']}
  test_programs += shared_module(
    name,
    'operators.cpp',
    name_prefix: '',
    cpp_args: flags + '-ffp-contract=off',
    link_with: xpu_runtime_double,
    override_options: 'optimization=1',
    build_by_default: false,
  )
endforeach
