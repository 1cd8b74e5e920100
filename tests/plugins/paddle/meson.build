programs += {'paddle_test': {'sources': files('session_test.cpp')}}
