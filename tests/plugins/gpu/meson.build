programs += {'gpu_test': {'sources': files('session_test.cpp')}}
