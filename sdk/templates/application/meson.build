project('run_model', 'c', default_options: ['c_std=c99', 'buildtype=release'])

executable('run_model', 'run_model.c', dependencies: dependency('hexrun'))
