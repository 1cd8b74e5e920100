programs += {'proxy_test': {'sources': files('session_test.cpp')}}
