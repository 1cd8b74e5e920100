verilator = find_program('verilator', required: get_option('fpga'))
if not verilator.found()
  subdir_done()
endif
verilator_root = run_command(verilator, '--getenv', 'VERILATOR_ROOT', check: true).stdout().strip()

# The package comes first.
rtl = files(
  'rtl/hxr.sv',
  'rtl/hxr_accumulators.sv',
  'rtl/hxr_array.sv',
  'rtl/hxr_buffer.sv',
  'rtl/hxr_convolver.sv',
  'rtl/hxr_dispatcher.sv',
  'rtl/hxr_engine.sv',
  'rtl/hxr_fifo.sv',
  'rtl/hxr_loader.sv',
  'rtl/hxr_output.sv',
  'rtl/hxr_reader.sv',
  'rtl/hxr_registers.sv',
  'rtl/hxr_requantizer.sv',
  'rtl/hxr_window.sv',
  'rtl/hxr_writer.sv',
)
derive = [find_program('python3'), files('generate_sources.py')]
fpga_interface = custom_target(
  input: rtl[0],
  output: 'interface.hpp',
  command: derive + ['interface', '@OUTPUT@', '@INPUT@'],
)
fpga_model = custom_target(
  input: rtl,
  output: ['model.cpp', 'Vengine.h'],
  command: derive + ['model', '@OUTPUT0@', verilator, verilator_root, '@INPUT@'],
)

verilated = declare_dependency(
  compile_args: ['-isystem' + verilator_root / 'include', '-isystem' + verilator_root / 'include/vltstd'],
  dependencies: threads,
)
# The model is a library of its own, since generated code is not held to our warnings.
fpga_model_library = static_library(
  'fpga_model',
  fpga_model,
  dependencies: verilated,
  override_options: ['warning_level=0', 'b_sanitize=none', 'optimization=2'],
  gnu_symbol_visibility: 'inlineshidden',
)
fpga_includes = include_directories('..', '.')
fpga_driver = declare_dependency(
  sources: fpga_interface,
  include_directories: fpga_includes,
  link_with: static_library(
    'fpga_driver',
    'board/board.cpp',
    'driver/driver.cpp',
    'sim/memory.cpp',
    'sim/simulator.cpp',
    fpga_interface,
    fpga_model[1],
    include_directories: fpga_includes,
    dependencies: [plugin_common, verilated],
    link_with: fpga_model_library,
    gnu_symbol_visibility: 'inlineshidden',
  ),
)

# These parts of the compiler need no graph, so the tests link them directly.
fpga_arithmetic = declare_dependency(
  link_with: static_library(
    'fpga_arithmetic',
    'compiler/quantization.cpp',
    'compiler/tiling.cpp',
    fpga_interface,
    include_directories: fpga_includes,
    dependencies: plugin_common,
    gnu_symbol_visibility: 'inlineshidden',
  ),
)

plugins += {
  'backend-fpga': {
    'sources': files(
      'compiler/assembler.cpp',
      'compiler/fusion.cpp',
      'compiler/operators.cpp',
      'compiler/planner.cpp',
      'compiler/representations.cpp',
      'compiler/support.cpp',
      'compiler/weights.cpp',
      'compiler/workload.cpp',
      'device.cpp',
      'host_kernels.cpp',
      'job.cpp',
      'plan.cpp',
      'plugin.cpp',
    ),
    'dependencies': [fpga_driver, fpga_arithmetic],
    'override_options': unity,
  },
}
