sdk = declare_dependency(include_directories: 'include')

# `internal/` holds headers that the core, our plugins and our apps share. It is not installed.
sdk_internal = declare_dependency(include_directories: '.', dependencies: [sdk, dependency('fp16')])

abi_numbers = []
foreach line : import('fs').read('include/hexrun/plugin.h').split('\n')
  if line.startswith('#define HXR_ABI_')
    abi_numbers += line.split()[2]
  endif
endforeach
abi_major = abi_numbers[0]
abi_version = '.'.join(abi_numbers)
